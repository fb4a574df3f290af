"""Real holders, and a person's terminal that is emulated by pyghostty's own binding."""

import asyncio
import fcntl
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import time

from tests.sandbox.eggs import eventually
from wt._paths import state_dir
from wt.terminal import client, files, spawn, store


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


def shows(terminal, text):
    return asyncio.run(client.wait(terminal, contains=text, timeout=60)) == "matched"


def ended(terminal):
    eventually(lambda: not store._is_held(terminal.directory))
    return store.load(terminal.directory)


def kill_holders():
    for terminal in store.terminals(state_dir()):
        if store._is_held(terminal.directory):
            os.kill(holder_pid(terminal), signal.SIGKILL)


class Person:
    """Runs `wt ...` on a pseudo-terminal."""

    def __init__(self, *arguments, cols=80, rows=24, through=()):
        from pyghostty import Terminal

        self.fd, terminal = os.openpty()
        self.display = Terminal(cols, rows)
        self.received = bytearray()
        self.resize(cols, rows)
        argv = ["setsid", "-c", *through, sys.executable, "-m", "wt", *arguments]
        self.process = subprocess.Popen(argv, stdin=terminal, stdout=terminal, stderr=terminal)
        self.terminal = terminal

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)
        os.close(self.terminal)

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
        self._read(0)
        return self.process.returncode

    def _read(self, seconds):
        start = len(self.received)
        while len(self.received) - start < 1 << 20 and select.select([self.fd], [], [], seconds)[0]:
            self.received += os.read(self.fd, 1 << 16)
            seconds = 0.002
        self.display.feed(bytes(self.received[start:]))
