"""Counts each principal's starts over the last hour. No reconnect or reload resets it."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable


class SpawnWindow:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._starts: deque[tuple[float, str]] = deque()

    def add(self, principal: str) -> None:
        self._starts.append((self._clock(), principal))

    def count(self, principal: str) -> int:
        while self._starts and self._starts[0][0] <= self._clock() - 3600:
            self._starts.popleft()
        return sum(who == principal for _, who in self._starts)
