"""wt's part in a suspension. Its rounds stop when it does, so the whole egg stops first: see `freezer`."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import socket

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from wt.sandbox.relay import Relay
    from wt.sandbox.session import Session


@contextlib.contextmanager
def egg_frozen(ask_init: Callable[[int], None], session: Session, relay: Relay | None) -> Iterator[None]:
    """wt may stop in here. Afterwards, SIGCONT for the command continues the rest of the egg too."""
    line, inits_end = socket.socketpair()
    with line:
        with inits_end:
            ask_init(inits_end.fileno())
        line.recv(1)
        # From now on, the kernel sends SIGCONT for whatever arrives.
        fcntl.fcntl(line, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(line, fcntl.F_SETSIG, signal.SIGCONT)
        fcntl.fcntl(line, fcntl.F_SETFL, os.O_ASYNC)
        if relay:
            relay.leave()
        # The shell's prompt may run git at once, so what the egg did last is dealt with first.
        with session.rounds_paused():
            yield
