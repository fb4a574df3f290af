"""Lets a program finish with a file before the file is judged, so that none of what it writes is lost."""

from __future__ import annotations

import fcntl
import os
import signal
import time

from wt.sandbox.autorun import files
from wt.sandbox.autorun.search import git_directory_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.sandbox.autorun.search import Item, Search

_QUIET_SECONDS = 0.2
# An egg can look busy for ever.
_LONGEST_SECONDS = 5.0


class Patience:
    def __init__(self) -> None:
        self._since: dict[str, float] = {}
        self.waiting: dict[str, float] = {}

    def begin_round(self) -> None:
        self._since, self.waiting = self.waiting, {}

    def must_wait(self, item: Item, search: Search) -> bool:
        now = time.monotonic()
        since = self._since.get(item.path, now)
        if is_being_followed(item, search):
            since = now  # git would repeat a step if its list were replaced under it
        if now - since < _LONGEST_SECONDS and _is_busy(item, search, now - since):
            self.waiting[item.path] = since
        return item.path in self.waiting


def _is_busy(item: Item, search: Search, waited: float) -> bool:
    # `git status` alone can set off a config, and git writes one in a single step.
    if item.kind != "config" and waited < _QUIET_SECONDS:
        return True
    # During a checkout, a tracked file is there before the index says so.
    checkout = search.checkout_of(item.path)
    locks = [f"{item.path}.lock", *([f"{git_directory_of(checkout)}/index.lock"] if checkout else [])]
    return any(map(os.path.lexists, locks)) or _is_open_for_writing(item.path)


def _is_open_for_writing(path: str) -> bool:
    """fcntl(2) refuses a read lease on such a file."""
    try:
        with files.Handle(path) as handle:
            if not os.path.isfile(handle.path):
                return False
            with open(os.open(handle.path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                # A writer that comes while the lease is held would otherwise end wt with SIGIO.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def is_being_followed(item: Item, search: Search) -> bool:
    """Whether it is the list of a rebase that is running."""
    if item.kind != "todo":
        return False
    checkouts = [each for each in search.checkouts if git_directory_of(each) == item.anchor]
    for process in filter(str.isdigit, os.listdir("/proc")):
        try:
            if any(os.path.samefile(f"/proc/{process}/cwd", checkout) for checkout in checkouts):
                with open(f"/proc/{process}/cmdline", "rb") as file:
                    program, *arguments = file.read().split(b"\0")
                if program.endswith(b"git") and b"rebase" in arguments:
                    return True
        except OSError:
            continue
    return False
