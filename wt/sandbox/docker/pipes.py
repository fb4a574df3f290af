"""A command's standard streams, given as subprocess takes them, and the pipes among them."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import subprocess
import time
from typing import IO, Any, Self

from wt.sandbox.docker.process import Process, poll_until

_CHUNK = 1 << 16


class Streams:
    def __init__(self, *wanted: int | IO[Any] | None) -> None:
        self._wanted = wanted
        self.theirs: list[int] = []
        self._opened_for_them = contextlib.ExitStack()
        # Our ends of the pipes, and what has been read from each, by stream number.
        self._ours: dict[int, int] = {}
        self._read: dict[int, bytearray] = {}

    def __enter__(self) -> Self:
        try:
            for number, wanted in enumerate(self._wanted):
                self.theirs.append(self._open(number, wanted))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_error: object) -> None:
        self.release_theirs()
        while self._ours:
            os.close(self._ours.popitem()[1])

    def release_theirs(self) -> None:
        self._opened_for_them.close()

    def exchange(self, process: Process, data: bytes, timeout: float | None) -> bool:
        """Feed and empty the pipes until the process ends. False if the time ran out first."""
        deadline = None if timeout is None else time.monotonic() + timeout
        numbers = {descriptor: number for number, descriptor in self._ours.items()}
        unsent = memoryview(data)
        poller = select.poll()
        for descriptor, number in numbers.items():
            poller.register(descriptor, select.POLLIN if number else select.POLLOUT)
        with process.watch() as ended:
            poller.register(ended, select.POLLIN)
            while ended not in (ready := dict(poll_until(poller, deadline))):
                if deadline is not None and time.monotonic() >= deadline:
                    return False
                for descriptor in ready:
                    if number := numbers[descriptor]:
                        is_open = self._take(number, _CHUNK)
                    else:
                        unsent = _feed(descriptor, unsent)
                        is_open = bool(unsent)
                    if not is_open:
                        poller.unregister(descriptor)
                        os.close(self._ours.pop(number))
        return True

    def outputs(self) -> list[bytes | None]:
        """stdout and stderr. A process that has left the group may hold a pipe, so this awaits no EOF."""
        for number in self._read.keys() & self._ours.keys():
            with contextlib.suppress(BlockingIOError):
                self._take(number, fcntl.fcntl(self._ours[number], fcntl.F_GETPIPE_SZ))
        return [bytes(self._read[number]) if number in self._read else None for number in (1, 2)]

    def _open(self, number: int, wanted: int | IO[Any] | None) -> int:
        if wanted == subprocess.STDOUT and number == 2:
            return self.theirs[1]
        if wanted == subprocess.PIPE:
            reading, writing = os.pipe()
            self._ours[number], opened = (reading, writing) if number else (writing, reading)
            os.set_blocking(self._ours[number], False)
            if number:
                self._read[number] = bytearray()
        elif wanted == subprocess.DEVNULL or (wanted is None and number == 0):
            opened = os.open(os.devnull, os.O_RDWR)
        else:
            return number if wanted is None else wanted if isinstance(wanted, int) else wanted.fileno()
        self._opened_for_them.callback(os.close, opened)
        return opened

    def _take(self, number: int, size: int) -> bool:
        chunk = os.read(self._ours[number], size)
        self._read[number] += chunk
        return bool(chunk)


def _feed(descriptor: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(descriptor, unsent[:_CHUNK]) :]
    except BrokenPipeError:
        return unsent[:0]
