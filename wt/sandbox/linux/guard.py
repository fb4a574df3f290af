"""Keeps protected paths protected inside a writable directory.

A mount belongs to a file, not to its name. When an editor on the host saves `.env` by rename, or `git
config` replaces `.git/config`, the mount goes with the old file. The egg's init is told of the change and
mounts again. Between the two lies a moment in which the new file is exposed.
"""

from __future__ import annotations

import errno
import fcntl
import os
import stat

from wt.sandbox.links import lineage
from wt.sandbox.linux import kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.sandbox.layout import Mount
    from wt.sandbox.linux.filesystem import Root

_UNREACHABLE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class Watcher:
    """Has SIGIO sent when a directory changes. inotify would spend one of the user's 128 instances."""

    def __init__(self) -> None:
        self._watched: dict[str, int] = {}
        # True once a directory could not be watched, so that its owner must look from time to time.
        self.must_poll = False

    def watch(self, directory: str, events: int) -> None:
        try:
            descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError as error:
            self.must_poll |= error.errno not in _UNREACHABLE
            return
        try:
            fcntl.fcntl(descriptor, fcntl.F_NOTIFY, events | fcntl.DN_MULTISHOT)
        except OSError:
            self.must_poll = True
        if directory in self._watched:
            os.close(self._watched[directory])
        self._watched[directory] = descriptor


class Guard:
    def __init__(self, root: Root, guarded: tuple[Mount, ...], watcher: Watcher) -> None:
        self._root = root
        self._guarded = sorted(guarded, key=lambda mount: mount.path)
        self._watcher = watcher
        ancestors = {ancestor for mount in guarded for ancestor in lineage(mount.path)[1:]}
        writable = {path for path, is_writable in root.expected.items() if is_writable} - root.temporary
        self._directories = [path for path in ancestors if not writable.isdisjoint(lineage(path))]

    def enforce(self) -> None:
        for directory in self._directories:
            self._watcher.watch(directory, fcntl.DN_CREATE)
        for mount in self._guarded:
            with kernel.Step(f"keep {mount.path} protected"):
                try:
                    self._restore(mount)
                except OSError as error:
                    if error.errno not in _UNREACHABLE:
                        raise

    def _restore(self, mount: Mount) -> None:
        target = kernel.open_without_links(mount.path)
        try:
            if mount.kind == "mask":
                # A link holds no secret, and may lead to a spared file.
                if not self._is_mask(target) and not stat.S_ISLNK(os.fstat(target).st_mode):
                    self._root.cover(target)
            elif not os.fstatvfs(target).f_flag & os.ST_RDONLY:
                tree = kernel.clone_tree(target)
                kernel.mount_setattr(tree, add=kernel.MOUNT_ATTR_RDONLY, recursive=True)
                kernel.attach(tree, target)
                os.close(tree)
        finally:
            os.close(target)

    def _is_mask(self, target: int) -> bool:
        return os.fstat(target).st_dev in self._root.mask_devices
