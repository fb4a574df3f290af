"""The controller's cache. Everything in it can be made again."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from wt._paths import home_dir


def cache_dir(name: str) -> Path:
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path(home_dir(), ".cache")).absolute()
    path = root / "wt" / name
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


@contextlib.contextmanager
def exclusive(directory: Path) -> Iterator[None]:
    """Ansible forks once per host, and all of the forks ask for the same bundle at once."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
