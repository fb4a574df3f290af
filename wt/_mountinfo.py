"""Reads a mount table, as proc_pid_mountinfo(5) describes it."""

from __future__ import annotations

import os

from wt._paths import is_within

_ESCAPES = (("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\"))


class Mounted:
    __slots__ = ("device", "filesystem", "point", "root", "writable")

    def __init__(self, line: str) -> None:
        fields = line.split(" ")
        self.device = fields[2]
        self.root = _unescape(fields[3])
        self.point = _unescape(fields[4])
        self.writable = fields[5].startswith("rw")
        self.filesystem = fields[fields.index("-", 6) + 1]


class MountTable:
    def __init__(self, process: str = "self") -> None:
        with open(f"/proc/{process}/mountinfo", "rb") as file:
            self.mounts = [Mounted(line) for line in os.fsdecode(file.read()).split("\n") if line]
        # Of several mounts on one point, the last is on top.
        self.by_point = {mount.point: mount for mount in self.mounts}
        self._by_device: dict[str, list[Mounted]] = {}
        for mount in self.by_point.values():
            self._by_device.setdefault(mount.device, []).append(mount)

    def holder(self, path: str) -> Mounted | None:
        while path not in self.by_point and path != "/":
            path = path.rpartition("/")[0] or "/"
        return self.by_point.get(path)

    def names_for(self, path: str, seen_in: MountTable | None = None) -> list[str]:
        """Every place here that shows `path` or a part of it, bind mounts included.

        `seen_in` is the table of the mount namespace that the path comes from, if that is another one.
        """
        origin = (seen_in or self).holder(path)
        if origin is None:
            return []
        inner = _rebase(path, origin.point, origin.root)
        names = []
        for mount in self._by_device.get(origin.device, ()):
            if is_within(inner, mount.root):
                name = _rebase(inner, mount.root, mount.point)
                if self.holder(name) is mount:
                    names.append(name)
            elif is_within(mount.root, inner):
                names.append(mount.point)
        return names


def _rebase(path: str, old: str, new: str) -> str:
    return (new.rstrip("/") + path[len(old.rstrip("/")) :]).rstrip("/") or "/"


def _unescape(field: str) -> str:
    if "\\" in field:
        for escape, character in _ESCAPES:
            field = field.replace(escape, character)
    return field
