"""Says what the lab is doing, and that it is still at it."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator

from wt._text import tell

_REMINDER_SECONDS = 20


@contextlib.contextmanager
def step(doing: str) -> Iterator[None]:
    """Whole lines only, so that a password prompt from sudo is never drawn over."""
    started, finished = time.monotonic(), threading.Event()

    def remind() -> None:
        while not finished.wait(_REMINDER_SECONDS):
            tell(f"  still {doing.split()[0]} after {time.monotonic() - started:.0f} s")

    tell(doing)
    threading.Thread(target=remind, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
