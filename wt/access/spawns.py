"""Counts each principal's starts over the last hour. No reconnect or reload resets it."""

from __future__ import annotations

import time
from collections import defaultdict, deque
from collections.abc import Callable


class SpawnWindow:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._starts: defaultdict[str, deque[float]] = defaultdict(deque)

    def add(self, principal: str) -> None:
        self._starts[principal].append(self._clock())

    def count(self, principal: str) -> int:
        starts = self._starts[principal]
        while starts and starts[0] <= self._clock() - 3600:
            starts.popleft()
        return len(starts)
