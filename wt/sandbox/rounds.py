"""The thread that keeps a running egg's surveys up to date, and gives each errand its turn after a change."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import select
import struct
import threading
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable, Iterator

    from wt.sandbox.errand import Errand
    from wt.sandbox.survey import Survey

_IN_MOVED_FROM, _IN_MOVED_TO, _IN_DELETE = 0x40, 0x80, 0x200
_IN_ISDIR, _IN_IGNORED = 0x40000000, 0x8000
# The others are IN_MODIFY, IN_ATTRIB and IN_CREATE; IN_ONLYDIR and IN_DONT_FOLLOW.
_MASK = _IN_MOVED_FROM | _IN_MOVED_TO | _IN_DELETE | 0x2 | 0x4 | 0x100 | 0x01000000 | 0x02000000
_EVENT = struct.Struct("iIII")
# A build changes the workspace all the time, and needs the CPU. So rounds have a share of it, which they
# can save up, to answer at once after a quiet time.
_SHARE_OF_CPU, _MOST_SECONDS_SAVED = 0.02, 0.03
_SHORTEST_REST, _LONGEST_REST = 0.03, 5.0
_SECONDS_WITHOUT_INOTIFY = 0.5
# Some changes, such as those on another NFS client, raise no event.
_SECONDS_BETWEEN_FULL_ROUNDS = 60.0


class Rounds:
    def __init__(
        self,
        surveys: Collection[Survey],
        errands: Collection[Errand],
        on_failure: Callable[[Exception], None],
    ) -> None:
        self._surveys, self._errands, self._on_failure = surveys, errands, on_failure
        self._stop = os.eventfd(0)
        self._changes = _Changes()
        self._turn = threading.Lock()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        os.eventfd_write(self._stop, 1)
        self._thread.join()
        os.close(self._stop)
        # Closing an inotify instance waits on the kernel for longer than the errands take to finish.
        threading.Thread(target=self._changes.close, daemon=True).start()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """One full round now, and no other meanwhile: a round may hold a lock that other eggs need."""
        with self._turn:
            try:
                self._attend(None)
            except Exception as error:
                self._on_failure(error)
            yield

    def _run(self) -> None:
        changed: set[str] | None = None
        saved, last = _MOST_SECONDS_SAVED, time.monotonic()
        try:
            while True:
                began = time.thread_time()
                with self._turn:
                    unseen = self._make_round(changed)
                earned, last = (time.monotonic() - last) * _SHARE_OF_CPU, time.monotonic()
                saved = min(saved + earned, _MOST_SECONDS_SAVED) - (time.thread_time() - began)
                saved = max(saved, -_LONGEST_REST * _SHARE_OF_CPU)
                if self._is_stopped_within(max(-saved / _SHARE_OF_CPU, _SHORTEST_REST)):
                    return
                # What changed in a directory before it was watched raised no event.
                wait = _SECONDS_BETWEEN_FULL_ROUNDS if self._changes.is_whole else _SECONDS_WITHOUT_INOTIFY
                if self._is_stopped_within(0 if unseen else wait, self._changes.fd):
                    return
                changed = self._changes.take(unseen)
        except Exception as error:  # whatever it is, the egg must not run on unwatched
            self._on_failure(error)

    def _attend(self, changed: set[str] | None) -> None:
        for survey in self._surveys:
            survey.refresh(changed)
        for errand in self._errands:
            errand.attend()

    def _make_round(self, changed: set[str] | None) -> set[str]:
        """Returns the directories that are watched for the first time."""
        self._attend(changed)
        wanted = [survey.directories() for survey in self._surveys]
        wanted += [errand.watched() for errand in self._errands]
        return set().union(*map(self._changes.watch, wanted))

    def _is_stopped_within(self, seconds: float, unless_readable: int = -1) -> bool:
        poller = select.poll()
        for descriptor in {self._stop, unless_readable} - {-1}:
            poller.register(descriptor, select.POLLIN)
        return self._stop in dict(poller.poll(seconds * 1000))


class _Changes:
    """inotify(7), as far as the user has an instance and watches left."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self.fd: int = self._libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK)
        self.is_whole = self.fd >= 0
        self._paths: dict[int, str] = {}
        self._watched: set[str] = set()

    def watch(self, directories: Iterable[str]) -> set[str]:
        added = set()
        for directory in set(directories) - self._watched if self.is_whole else ():
            number = self._libc.inotify_add_watch(self.fd, os.fsencode(directory), _MASK)
            if number >= 0:
                self._watched.discard(self._paths.get(number, ""))
                self._paths[number] = directory
                added.add(directory)
            elif ctypes.get_errno() in (errno.ENOSPC, errno.ENOMEM):
                # The user's editor needs some too.
                self.close()
                return set()
        self._watched |= added
        return added

    def take(self, also: set[str]) -> set[str] | None:
        """The directories in which something has happened, or None if any may have changed."""
        try:
            events = os.read(self.fd, 1 << 20) if self.is_whole else b""
        except BlockingIOError:
            events = b""
        changed, offset = set(also), 0
        while offset < len(events):
            number, mask, _, length = _EVENT.unpack_from(events, offset)
            offset += _EVENT.size + length
            if number not in self._paths:  # events were lost
                self._watched.clear()
                return None
            directory = self._paths[number]
            changed.add(directory)
            if mask & _IN_IGNORED:
                self._watched.discard(self._paths.pop(number))
            elif mask & _IN_ISDIR:
                name = os.fsdecode(events[offset - length : offset].rstrip(b"\0"))
                if mask & _IN_MOVED_FROM:  # with watches that now stand for other paths
                    self._forget(f"{directory}/{name}")
                elif mask & (_IN_DELETE | _IN_MOVED_TO):  # IN_IGNORED waits while the old one is held open
                    self._watched.discard(f"{directory}/{name}")
        return changed if changed and self.is_whole else None

    def close(self) -> None:
        if self.is_whole:
            os.close(self.fd)
        self.fd, self.is_whole = -1, False

    def _forget(self, moved: str) -> None:
        if moved in self._watched:
            self._watched -= {path for path in self._watched if path == moved or path.startswith(moved + "/")}
