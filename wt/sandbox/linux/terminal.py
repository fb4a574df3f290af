"""Shares the caller's terminal with an egg, the way a shell shares it with a job.

The command has a process group of its own. In the caller's, `kill(0, ...)` would signal processes on the
host, PID namespace or not. So the terminal's foreground must be handed to it, and taken back.
"""

from __future__ import annotations

import os
import stat

from wt.sandbox.linux.signals import signal


class Terminal:
    def __init__(self) -> None:
        try:
            self._fd = os.open("/dev/tty", os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
        except OSError:
            self._fd = -1

    def exists(self) -> bool:
        return self._fd >= 0

    def is_ours(self) -> bool:
        try:
            return os.tcgetpgrp(self._fd) == os.getpgrp()
        except OSError:
            return False

    def is_abandoned(self) -> bool:
        """Whether the process group in the foreground has ended."""
        try:
            os.killpg(os.tcgetpgrp(self._fd), 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False

    def is_ours_alone(self) -> bool:
        """Whether it can be handed over at once.

        A script or a pager in our process group wants its Ctrl-C and its keys too. Then the command gets
        the terminal only when it stops for want of it.
        """
        return self.is_ours() and os.getpgrp() == os.getpid() and not stat.S_ISFIFO(os.fstat(1).st_mode)

    def give_to(self, group: int) -> None:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
        try:
            os.tcsetpgrp(self._fd, group)
        except OSError:
            pass  # hung up
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
