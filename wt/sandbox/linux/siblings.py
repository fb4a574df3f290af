"""Lets an agent save files such as ~/.claude.json by rename, while the rest of HOME stays read-only.

A rename needs a writable directory, so the egg gets copies in a private one. Its init writes them back
as they change: regular files with the agent's prefix, and nothing else.
"""

from __future__ import annotations

import os
import stat

from wt.sandbox.linux import kernel

_MOST_FILES = 256
_MOST_BYTES = 64 << 20
_SCRATCH_PREFIX = ".wt-saving-"


class Siblings:
    def __init__(self, prefix: str, excluded: frozenset[str]) -> None:
        """Call this while the host's files are still in view."""
        self.directory, self._prefix = os.path.split(prefix)
        self._excluded = excluded
        handle = kernel.open_without_links(self.directory)
        self._host = os.open(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=handle)
        os.close(handle)
        self._egg = -1
        self._saved: dict[str, tuple[int, int, int]] = {}
        self._on_host = self._files(self._host)
        # A lock is left out too: if it were a mount, the agent could never clear it.
        locks = [name for name in os.listdir(self._host) if self._is_sibling(name) and name.endswith(".lock")]
        self.paths = frozenset(os.path.join(self.directory, name) for name in (*self._on_host, *locks))

    def copy_in(self, egg_directory: int) -> None:
        """`egg_directory` is a descriptor of the private directory that stands at the same path."""
        self._egg = egg_directory
        for name in self._on_host:
            _copy(name, self._host, self._egg)
        self._saved = self._files(self._egg)

    def save(self) -> list[str]:
        """Write back what changed. Returns what could not be saved, and why."""
        problems = []
        present = self._files(self._egg)
        for name in sorted({*present, *self._saved}, key=lambda name: (name not in self._saved, name)):
            try:
                if name in present:
                    self._save(name, present[name])
                elif not os.access(name, os.F_OK, dir_fd=self._egg, follow_symlinks=False):
                    del self._saved[name]
                    os.unlink(name, dir_fd=self._host)
            except FileNotFoundError:
                continue
            except OSError as error:
                problems.append(f"{self.directory}/{name} was not saved: {error.strerror}")
        return problems

    def _save(self, name: str, version: tuple[int, int, int]) -> None:
        if self._saved.get(name) == version:
            return
        if name not in self._saved and len(self._saved) >= _MOST_FILES:
            raise OSError(0, f"there are over {_MOST_FILES} such files")
        _copy(name, self._egg, self._host)
        self._saved[name] = version

    def _is_sibling(self, name: str) -> bool:
        return name.startswith(self._prefix) and os.path.join(self.directory, name) not in self._excluded

    def _files(self, directory: int) -> dict[str, tuple[int, int, int]]:
        versions = {}
        for name in filter(self._is_sibling, os.listdir(directory)):
            try:
                status = os.stat(name, dir_fd=directory, follow_symlinks=False)
            except FileNotFoundError:
                continue
            if stat.S_ISREG(status.st_mode) and not name.endswith(".lock"):
                versions[name] = (status.st_ino, status.st_ctime_ns, status.st_size)
        return versions


def _copy(name: str, source_directory: int, target_directory: int) -> None:
    """Copy a regular file into place atomically. A link is neither read through nor written through."""
    with open(
        os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=source_directory), "rb"
    ) as source:
        status = os.fstat(source.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "it is not a regular file", name)
        if status.st_size > _MOST_BYTES:
            raise OSError(0, f"it is larger than {_MOST_BYTES >> 20} MiB", name)
        content = source.read(status.st_size)
    scratch = _SCRATCH_PREFIX + os.urandom(8).hex()
    mode = status.st_mode & 0o044 | 0o600
    descriptor = os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=target_directory)
    try:
        with open(descriptor, "wb") as target:
            target.write(content)
        os.rename(scratch, name, src_dir_fd=target_directory, dst_dir_fd=target_directory)
    except OSError:
        os.unlink(scratch, dir_fd=target_directory)
        raise
