"""A queue whose one consumer can handle each item in the very call that brings it.

Waking a task costs a turn of the event loop, and a keystroke crosses six queues on its way to the screen.
"""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
# What a handler gives back when it can take no more until this has been awaited.
Wait = Callable[[], Awaitable[object]]


class Inbox(Generic[_Item]):
    def __init__(self, flow: Callable[[bool], None] | None = None) -> None:
        """`flow` is told False when items begin to queue, and True when the last of them has been taken."""
        self._flow = flow
        self._items: deque[_Item] = deque()
        self._ended = False
        self._asleep: asyncio.Future[None] | None = None
        # Set while `each` sleeps, and with it what a call of it gave or raised.
        self._handle: Callable[[_Item], Wait | None] | None = None
        self._outcome: Wait | Exception | None = None

    def put(self, item: _Item) -> None:
        if self._ended:
            return
        handle = self._handle
        if not (handle and self._asleep) or self._asleep.done():
            self._items.append(item)
            if self._flow and len(self._items) == 1:
                self._flow(False)
            self._wake()
            return
        # An item that `handle` itself brings about must wait its turn.
        self._handle = None
        try:
            self._outcome = handle(item)
        except Exception as error:
            self._outcome = error
        if self._outcome is None:
            self._handle = handle
        else:
            self._wake()

    def put_back(self, item: _Item) -> None:
        """For a handler that gives a Wait in place of handling `item`, which then comes again."""
        self._items.appendleft(item)
        if self._flow and len(self._items) == 1:
            self._flow(False)

    def end(self, *, discard: bool = False) -> None:
        """Later items are dropped. Those that are queued are still given, unless `discard`."""
        self._ended = True
        while discard and self._items:
            self._take()
        self._wake()

    async def get(self) -> _Item | None:
        """None at the end."""
        while not self._items:
            if self._ended:
                return None
            self._asleep = asyncio.get_running_loop().create_future()
            await self._asleep
        return self._take()

    async def each(self, handle: Callable[[_Item], Wait | None]) -> None:
        """Handles every item in order, until the end. What `handle` raises is raised here."""
        while self._items or not self._ended:
            outcome = handle(self._take()) if self._items else await self._sleep(handle)
            if isinstance(outcome, Exception):
                raise outcome
            if outcome:
                await outcome()

    async def _sleep(self, handle: Callable[[_Item], Wait | None]) -> Wait | Exception | None:
        self._handle, self._asleep = handle, asyncio.get_running_loop().create_future()
        try:
            await self._asleep
            return self._outcome
        finally:
            self._handle = self._outcome = None

    def _take(self) -> _Item:
        item = self._items.popleft()
        if self._flow and not self._items:
            self._flow(True)
        return item

    def _wake(self) -> None:
        if self._asleep and not self._asleep.done():
            self._asleep.set_result(None)
