"""An interactive bash on a real pseudo-terminal, typed at as a person would."""

import fcntl
import os
import re
import select
import shlex
import struct
import subprocess
import termios
import time

import pytest

from tests.sandbox.eggs import PYTHON, egg_argv

pytestmark = pytest.mark.namespaces

EGG = shlex.join(egg_argv())
# A job of its own gets the terminal at once; under a script, only when it needs it.
CALLERS = pytest.mark.parametrize("caller", ["", "sh -c '\"$@\"; exit $?' sh "], ids=["job", "script"])


class Keyboard:
    def __init__(self, fd):
        self.fd = fd
        self.unread = ""

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, pattern):
        deadline = time.monotonic() + 30
        while not (found := re.search(pattern, self.unread)):
            assert select.select([self.fd], [], [], max(0, deadline - time.monotonic()))[0], self.unread
            self.unread += os.read(self.fd, 4096).decode()
        before, self.unread = self.unread[: found.start()], self.unread[found.end() :]
        return before


@pytest.fixture
def keyboard(workspace):
    master, slave = os.openpty()
    environment = os.environ | {"PS1": "host> ", "TERM": "dumb", "HISTFILE": ""}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
    with subprocess.Popen(["setsid", "-c", "bash", "--norc", "-i"], env=environment, **streams):
        os.close(slave)
        try:
            keyboard = Keyboard(master)
            keyboard.expect("host> ")
            yield keyboard
        finally:
            os.close(master)


def start_python(keyboard, workspace, source, caller=""):
    (workspace / "program.py").write_text(source)
    keyboard.type(f"{caller}{EGG} {PYTHON} -u program.py\n")
    keyboard.expect("ready")


@CALLERS
def test_ctrl_c_reaches_a_program_that_handles_it_once(keyboard, workspace, caller):
    source = """
import signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [2])
print("ready")
signal.sigwait([2])
print("again:", signal.sigtimedwait([2], 0.3))
"""
    start_python(keyboard, workspace, source, caller)
    keyboard.type("\x03")
    keyboard.expect("again: None")


@CALLERS
def test_ctrl_z_stops_the_job_and_fg_gives_it_the_keyboard_back(keyboard, workspace, caller):
    start_python(keyboard, workspace, "print('ready')\nwhile True: print(input().upper())", caller)
    keyboard.type("one\n")
    keyboard.expect("ONE")
    keyboard.type("\x1a")
    keyboard.expect(r"(?s)Stopped.*host> ")
    keyboard.type("fg\n")
    keyboard.expect("program.py")
    keyboard.type("two\n")
    keyboard.expect("TWO")


@CALLERS
def test_a_resize_arrives(keyboard, workspace, caller):
    source = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
print("ready")
signal.sigwait([signal.SIGWINCH])
print(os.get_terminal_size())
"""
    start_python(keyboard, workspace, source, caller)
    fcntl.ioctl(keyboard.fd, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
    keyboard.expect("columns=97, lines=31")


@CALLERS
def test_a_shell_in_an_egg_has_job_control_and_a_tty(keyboard, caller):
    keyboard.type(f"{caller}{EGG} env PS1='egg$((1+1))> ' bash --norc\n")
    assert "job control" not in keyboard.expect("egg2> ")
    keyboard.type("tty > /dev/tty; sh -c 'echo $((6*7)); exec sleep 60'\n")
    keyboard.expect(r"/dev/console\s+42")
    keyboard.type("\x1a")
    keyboard.expect(r"(?s)Stopped.*egg2> ")
    keyboard.type("kill -9 %1; wait; exit 5\n")
    keyboard.expect("exit")
    keyboard.type("exit 5\n") if "stopped jobs" in keyboard.expect("(egg2|host)> ") else None
    keyboard.type("echo status=$?\n")
    keyboard.expect("status=5")


def test_a_script_gets_its_terminal_back(keyboard, workspace):
    (workspace / "script").write_text(f"{EGG} head -1 > first; echo asking; read line; echo got-$line")
    keyboard.type("sh script\none\n")
    keyboard.expect("asking")
    keyboard.type("two\n")
    keyboard.expect("got-two")
    assert (workspace / "first").read_text() == "one\n"


def test_a_script_gets_back_a_terminal_that_the_egg_took_unasked(keyboard, workspace):
    take = "import os, signal; signal.signal(signal.SIGTTOU, signal.SIG_IGN); os.tcsetpgrp(0, os.getpgrp())"
    (workspace / "script").write_text(f"{EGG} {PYTHON} -c '{take}'; echo asking; read line; echo got-$line")
    keyboard.type("sh script\n")
    keyboard.expect("asking")
    keyboard.type("two\n")
    keyboard.expect("got-two")


def test_the_egg_cannot_type_into_the_terminal(keyboard, workspace):
    start_python(
        keyboard, workspace, "import fcntl, termios\nprint('ready')\nfcntl.ioctl(0, termios.TIOCSTI, b'x')"
    )
    keyboard.expect("PermissionError")
