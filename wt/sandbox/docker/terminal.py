"""Relays between the caller's terminal and one inside the container.

A terminal can control only one session, and a container's commands are in another. So they get a terminal
of their own, which gives them Ctrl-C, job control and /dev/tty.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import termios
import tty
from typing import Any, Self

_CHUNK = 1 << 16


class Relay:
    def __init__(self, master: int, slave: int) -> None:
        self._master, self._slave = master, slave
        terminals = [number for number in range(3) if os.isatty(number)]
        self.controlling = terminals[0]
        self.streams = [slave if number in terminals else number for number in range(3)]
        self._screen = terminals[-1]
        self._reads_keys = 0 in terminals and _is_in_foreground()
        self._modes: list[Any] = termios.tcgetattr(self.controlling)
        self._typed = b""

    def __enter__(self) -> Self:
        # When stdout is a pipe, its reader shares the screen and needs the newlines turned as usual.
        inner = list(self._modes)
        if not (self._reads_keys and os.isatty(1)):
            inner[tty.OFLAG] &= ~termios.OPOST
        termios.tcsetattr(self._slave, termios.TCSANOW, inner)
        os.set_blocking(self._master, False)
        self.take_keys()
        return self

    def __exit__(self, *_error: object) -> None:
        with contextlib.suppress(OSError):
            # Bounded, for a process that has left the command's group may still be writing.
            for _ in range(64):
                self._show(os.read(self._master, _CHUNK))
        self.give_keys_back()
        os.close(self._master)
        os.close(self._slave)

    def take_keys(self) -> None:
        self.resize()
        if self._reads_keys:
            tty.setraw(0, termios.TCSADRAIN)
            if not os.isatty(1):
                modes = termios.tcgetattr(0)
                modes[tty.OFLAG] = self._modes[tty.OFLAG]
                termios.tcsetattr(0, termios.TCSANOW, modes)

    def give_keys_back(self) -> None:
        if self._reads_keys:
            with contextlib.suppress(termios.error):
                termios.tcsetattr(0, termios.TCSADRAIN, self._modes)

    def resize(self) -> None:
        with contextlib.suppress(OSError):
            size = fcntl.ioctl(self._screen, termios.TIOCGWINSZ, bytes(8))
            fcntl.ioctl(self._master, termios.TIOCSWINSZ, size)

    def interests(self) -> dict[int, int]:
        """What to poll for. No more keys are read while the command has not taken the last ones."""
        if self._typed:
            return {self._master: select.POLLIN | select.POLLOUT}
        return {self._master: select.POLLIN} | ({0: select.POLLIN} if self._reads_keys else {})

    def pump(self, ready: dict[int, int]) -> None:
        if 0 in ready:
            with contextlib.suppress(OSError):
                self._typed = os.read(0, _CHUNK)
            self._reads_keys = bool(self._typed)  # nothing to read means a hang-up
        with contextlib.suppress(OSError):
            if self._typed:
                self._typed = self._typed[os.write(self._master, self._typed) :]
        with contextlib.suppress(OSError):
            if self._master in ready:
                self._show(os.read(self._master, _CHUNK))

    def _show(self, output: bytes) -> None:
        while output:
            select.select([], [self._screen], [])
            output = output[os.write(self._screen, output) :]


def _is_in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return True  # not our controlling terminal, so job control has no say
