import os
import shlex
import signal
import subprocess
import sys
from asyncio import run

import pytest

from tests.sandbox.eggs import egg_argv
from tests.terminal.terminals import Person, start
from wt.terminal import client


def test_type_detach_and_return():
    terminal = start("while read line; do echo got $line; stty size; done; exit 9", meta={"name": "work"})
    with Person("attach", "work") as person:
        person.until(lambda: person.received)
        person.resize(100, 30)
        person.until(lambda: run(client.describe(terminal))["cols"] == 100)
        person.type("one\r")
        person.sees("got one\n30 100")
        person.type("\x02q")
        assert person.exit_status() == 0
    with Person("attach", terminal.id[:5]) as person:
        person.sees("got one")
        person.type("\x04")
        assert person.exit_status() == 9
    with Person("attach", "work") as person:
        assert person.exit_status() == 9
        person.sees("got one")


def test_one_controller_at_a_time():
    terminal = start("echo ready; cat")
    with Person("attach", terminal.id) as first, Person("attach", "--read-only", terminal.id) as watcher:
        first.sees("ready")
        watcher.sees("ready")
        with Person("attach", terminal.id) as refused:
            assert refused.exit_status() == 1
            refused.sees("--takeover")
        with Person("attach", "--takeover", terminal.id) as second:
            first.sees("taken over")
            watcher.type("ignored\r")
            second.type("typed\r")
            watcher.sees("typed")
    assert "ignored" not in run(client.read(terminal))["text"]


@pytest.mark.parametrize("program", ["vim -u NONE -i NONE -n", "less"])
def test_a_full_screen_program_redraws_and_then_uncovers_the_shell(home, program):
    (home / "file").write_text("".join(f"line {number} 漢字\n" for number in range(1, 200)))
    terminal = start(f"echo underneath; {program} file; echo back; sleep 60")
    with Person("attach", terminal.id) as person:
        person.sees("line 2")
        person.type("G")
        person.sees("line 199")
        before = person.display.text().split("\n")[:23]
    with Person("attach", "--read-only", terminal.id) as person:
        person.until(lambda: person.display.text().split("\n")[:23] == before)
        run(client.send(terminal, ":q\r"))
        person.until(lambda: person.display.text().split() == ["underneath", "back"])


def test_attaching_while_output_flows_loses_and_repeats_nothing():
    terminal = start(
        "i=0; while [ $i -lt 3000 ] || [ ! -e stop ]; do i=$((i+1)); echo é$i; done; echo END; sleep 60"
    )
    run(client.wait(terminal, contains="é", timeout=30))
    with Person("attach", terminal.id) as person:
        person.sees("é")
        os.mknod(os.path.expanduser("~/stop"))
        person.sees("END")
    numbers = [int(word.removeprefix("é")) for word in person.display.contents().split()[1:-1]]
    assert len(numbers) > 100
    assert numbers == list(range(numbers[0], numbers[-1] + 1))


def test_a_closed_laptop_holds_up_nobody_and_catches_up():
    terminal = start(
        "echo ready; read line; head -c 8M /dev/zero | tr '\\0' x; echo; echo finished; sleep 60"
    )
    with Person("attach", terminal.id) as person:
        person.sees("ready")
        person.process.send_signal(signal.SIGSTOP)
        run(client.send(terminal, "\r"))
        assert run(client.wait(terminal, contains="finished", timeout=60)) == "matched"
        person.process.send_signal(signal.SIGCONT)
        person.sees("finished")
        assert len(person.received) < 7 << 20


@pytest.mark.namespaces
def test_a_shell_in_an_egg_has_job_control(workspace):
    terminal = start("exec " + shlex.join(egg_argv("env", "PS1=egg> ", "bash", "--norc")), cwd=str(workspace))
    assert run(client.wait(terminal, contains="egg>", timeout=60)) == "matched"
    run(client.send(terminal, "sh -c 'echo $((6*7)); exec sleep 60'\r"))
    assert run(client.wait(terminal, contains="42", timeout=60)) == "matched"
    run(client.send(terminal, "\x1a"))
    assert run(client.wait(terminal, contains="Stopped", timeout=60)) == "matched"
    assert run(client.stop(terminal))["status"] == 129


def test_listing_escapes_what_a_client_named():
    start("sleep 60", meta={"name": "\x1b[31mred"})
    listing = subprocess.check_output([sys.executable, "-m", "wt", "attach"], text=True)
    assert "\\x1b[31mred" in listing
