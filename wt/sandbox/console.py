"""The terminal that wt was started on. `relay` says how an egg gets to use it."""

from __future__ import annotations

import os

from wt.sandbox.signals import signal


class Console:
    def __init__(self, controlling: int, streams: list[int], session_id: str) -> None:
        # Which of the standard streams are terminals.
        self.streams = streams
        # Our own opening of the terminal never blocks, whoever else reads it.
        self.keyboard = 0 if 0 in streams and _foreground(0) is None else controlling
        self.screen = next(fd for fd in (*filter(None, streams), controlling, 0) if fd >= 0)
        # A wing made it for this egg alone, and filters what it shows.
        self.is_the_eggs_own = bool(session_id) and controlling >= 0 and os.getsid(0) == os.getpid()
        # Whether wt must die of SIGINT when it has tidied up. A shell leaves its loop only then.
        self.was_interrupted = False
        # A script's `&` leaves its job in the foreground, and marks it like this.
        self._is_a_scripts_job = 0 not in streams and signal.getsignal(signal.SIGINT) == signal.SIG_IGN

    @classmethod
    def find(cls, session_id: str) -> Console | None:
        streams = [number for number in range(3) if os.isatty(number)]
        try:
            controlling = os.open("/dev/tty", os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
        except OSError:
            controlling = -1
        return cls(controlling, streams, session_id) if streams or controlling >= 0 else None

    def has_the_keys(self) -> bool:
        """Whether what is typed now is meant for wt's job. Job control binds only a controlling terminal."""
        if self.keyboard < 0 or self._is_a_scripts_job:
            return False
        return _foreground(self.keyboard) in (None, os.getpgrp())


def give_terminal(terminal: int, group: int) -> None:
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
    try:
        os.tcsetpgrp(terminal, group)
    except OSError:
        pass  # hung up
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _foreground(terminal: int) -> int | None:
    try:
        return os.tcgetpgrp(terminal)
    except OSError:
        return None
