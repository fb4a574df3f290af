"""Every polite way to end the lab's commands unwinds them, so that they can end their QEMUs."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Callable, Iterator


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.status = 128 + number


def raising() -> contextlib.AbstractContextManager[None]:
    """The first signal raises Interrupted. More would only cut the cleaning up short."""
    caught: list[int] = []

    def handle(number: int, _frame: object) -> None:
        caught.append(number)
        if len(caught) == 1:
            raise Interrupted(number)

    return _handled_by(handle)


def held() -> contextlib.AbstractContextManager[None]:
    """For cleaning up after a failure, when the command is about to end anyway."""
    return _handled_by(lambda _number, _frame: None)


@contextlib.contextmanager
def _handled_by(handler: Callable[[int, object], None]) -> Iterator[None]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)
