"""Things that are handed out for a while: links, challenges and tokens."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


def now() -> float:
    """It never steps back and, unlike time.monotonic, goes on while a laptop sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Tickets(Generic[Value]):
    """Each lasts `seconds`. An owner who has `most` loses the oldest, and never displaces another's."""

    def __init__(self, seconds: float, most: int) -> None:
        self._seconds, self._most = seconds, most
        # By owner, then by name. Both are in the order of their last issue, so the first expires first.
        self._issued: dict[str, dict[str, tuple[float, Value]]] = {}

    def put(self, name: str, value: Value, owner: str = "") -> None:
        held = self._issued.pop(owner, {})
        held.pop(name, None)
        held[name] = (now() + self._seconds, value)
        if len(held) > self._most:
            del held[next(iter(held))]
        self._issued[owner] = held
        self._forget_idle_owners()

    def get(self, name: object, owner: str = "") -> Value | None:
        found = self._issued.get(owner, {}).get(name) if isinstance(name, str) else None
        return found[1] if found and now() < found[0] else None

    def take(self, name: object, owner: str = "") -> Value | None:
        """Works once."""
        value = self.get(name, owner)
        if value is not None:
            del self._issued[owner][str(name)]
        return value

    def keep_only(self, is_wanted: Callable[[str, Value], bool]) -> None:
        """`is_wanted` is given each one's owner and value."""
        for owner, held in self._issued.items():
            self._issued[owner] = {name: each for name, each in held.items() if is_wanted(owner, each[1])}

    def _forget_idle_owners(self) -> None:
        while self._issued:
            owner, held = next(iter(self._issued.items()))
            if held and now() < next(reversed(held.values()))[0]:
                return
            del self._issued[owner]
