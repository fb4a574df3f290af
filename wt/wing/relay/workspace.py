"""Reads in directories that an agent can write, and so can rearrange while we look."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from itertools import islice

from wt._errors import WtError
from wt.terminal import store

_LARGEST_PREVIEW = 128 << 10
_MOST_SCANNED = 50_000


def subdirectories(directory: str) -> list[tuple[str, bool]]:
    """The names that are not hidden, each with whether it is a link."""
    with _opened(directory) as descriptor, os.scandir(descriptor) as entries:
        found = [
            (entry.name, entry.is_symlink())
            for entry in islice(entries, _MOST_SCANNED)
            if not entry.name.startswith(".") and (entry.is_symlink() or entry.is_dir())
        ]
    return sorted(found, key=lambda entry: entry[0].casefold())


def preview_version(session: store.Terminal) -> object:
    """Changes when the preview does. None if there is none."""
    with _preview(session) as descriptor:
        if descriptor is None:
            return None
        status = os.fstat(descriptor)
        return status.st_ino, status.st_size, status.st_ctime_ns


def preview(session: store.Terminal) -> str:
    with _preview(session) as descriptor:
        if descriptor is None:
            return ""
        with open(f"/proc/self/fd/{descriptor}", "rb") as file:
            return file.read(_LARGEST_PREVIEW).decode("utf-8-sig", errors="replace")


@contextlib.contextmanager
def _preview(session: store.Terminal) -> Iterator[int | None]:
    """A link of either kind could name a file that the egg may not read, and opening a FIFO would wait."""
    with contextlib.ExitStack() as opened:
        found = None
        for name in (f".wt-preview-{session.id}", ".wt-preview"):
            with contextlib.suppress(OSError, WtError), _opened(session.meta.get("cwd", "")) as directory:
                opened.callback(os.close, file := os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=directory))
                if stat.S_ISREG((status := os.fstat(file)).st_mode) and status.st_nlink == 1:
                    found = file
                    break
        yield found


@contextlib.contextmanager
def _opened(directory: str) -> Iterator[int]:
    """`directory` had no links in it when it was judged. If it has one now, it is another directory."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if os.readlink(f"/proc/self/fd/{descriptor}") != directory:
            raise WtError(f"{directory} has been moved")
        yield descriptor
    finally:
        os.close(descriptor)
