"""Real holders, and a person's terminal that is emulated by pyghostty's own binding."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import time

from wt._paths import state_dir
from wt.terminal import files, spawn, store


def start(script, **options):
    environment = {
        "PATH": "/usr/bin:/bin",
        "TERM": "xterm-256color",
        "LANG": "C.UTF-8",
        "HOME": os.environ["HOME"],
    }
    options = {"cwd": os.environ["HOME"], "meta": {}, "environment": environment, **options}
    return spawn.start(state_dir(), spawn.new_id(), ["sh", "-c", script], **options)


def holder_pid(terminal):
    return int((terminal.directory / files.PID).read_text())


def kill_holders():
    for terminal in store.terminals(state_dir()):
        if store._is_held(terminal.directory):
            os.kill(holder_pid(terminal), signal.SIGKILL)


class Person:
    """Runs `wt ...` on a pseudo-terminal."""

    def __init__(self, *arguments, cols=80, rows=24):
        from pyghostty import Terminal

        self.fd, terminal = os.openpty()
        self.display = Terminal(cols, rows)
        self.received = b""
        self.resize(cols, rows)
        argv = ["setsid", "-c", sys.executable, "-m", "wt", *arguments]
        self.process = subprocess.Popen(argv, stdin=terminal, stdout=terminal, stderr=terminal)
        self._terminal = terminal

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)
        os.close(self._terminal)

    def resize(self, cols, rows):
        self.display.resize(cols, rows)
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", rows, cols, 0, 0))

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.display.text()
            self._read(0.05)

    def sees(self, text):
        self.until(lambda: text in self.display.text())

    def exit_status(self):
        self.until(lambda: self.process.poll() is not None)
        while self._read(0):
            pass
        return self.process.returncode

    def _read(self, seconds):
        output = os.read(self.fd, 1 << 16) if select.select([self.fd], [], [], seconds)[0] else b""
        self.received += output
        self.display.feed(output)
        return output
