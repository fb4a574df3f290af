"""`wt egg exec --backend docker`: statuses, signals and terminals."""

import os
import signal
import subprocess

import pexpect
import pytest

from tests.sandbox import eggs

pytestmark = [pytest.mark.namespaces, pytest.mark.usefixtures("workspace")]

DOCKER = ["--backend", "docker"]


def test_streams_and_status_pass_through(engine):
    result = eggs.sh("cat; echo problem >&2; exit 9", flags=DOCKER, input="typed")
    assert (result.returncode, result.stdout, result.stderr) == (9, "typed", "problem\n")
    eggs.eventually(lambda: not engine.containers)


@pytest.mark.parametrize(("command", "status"), [("no-such-command", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run_has_a_shells_status(command, status):
    result = subprocess.run(eggs.egg_argv(command, flags=DOCKER), capture_output=True, text=True)
    assert result.returncode == status and command in result.stderr


def test_sigterm_reaches_the_command():
    with eggs.running_shell(flags=DOCKER) as shell:
        shell.process.terminate()
        assert shell.process.wait() == 128 + signal.SIGTERM


def test_a_killed_wt_leaves_no_container_and_the_next_run_tidies_up(engine, home, container):
    with eggs.running_shell(flags=DOCKER) as shell:
        shell.ask("setsid sleep 99 > /dev/null 2>&1 &")
        assert engine.containers
    eggs.eventually(lambda: not engine.containers)
    with container():
        assert len(os.listdir(home / ".wingthing/containers")) == 1


def test_a_terminal_behaves_as_outside():
    program, *arguments = eggs.egg_argv("env", "PS1=inside> ", "bash", "--norc", flags=DOCKER)
    with pexpect.spawn(program, arguments, dimensions=(30, 90), encoding="utf-8", timeout=60) as terminal:

        def answer(line, expected):
            terminal.expect_exact("inside> ")
            terminal.sendline(line)
            terminal.expect_exact(expected)

        answer("stty size < /dev/tty", "30 90")
        answer("sh -c 'trap \"stty size; exit\" WINCH; echo $((6*7)); while :; do sleep .1; done'", "42")
        terminal.setwinsize(40, 100)
        terminal.expect_exact("40 100")
        answer("sh -c 'echo $((6*8)); exec cat'", "48")
        terminal.sendcontrol("z")
        terminal.expect_exact("Stopped")
        answer("kill -9 %1; sh -c 'echo $((6*9)); exec cat'", "54")
        terminal.sendintr()
        answer("echo status $?", "status 130")
        terminal.sendline("exit 5")
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 5
