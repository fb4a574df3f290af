"""Which releases stay on a host: the newest few, and any that a process may still import from."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from . import launcher, ownership, release
from .control import Resource
from .journal import Journal
from .system import Host

KEPT = 3


class Stale(Resource):
    """A release that should be gone. The state is whether it exists."""

    kind = "stale-release"
    restored = False

    def read(self, host: Host) -> Any:
        return os.path.lexists(host.path(self.name))

    def write(self, host: Host) -> None:
        release.discard(host, self.name)

    def describe(self, found: Any) -> str:
        return f"{self.name} is no longer needed"

    def show(self, state: Any) -> str:
        return "release\n" if state else ""


class Tainted(Stale):
    """An older release that others could change. It cannot stay, because the profile covers it."""

    def describe(self, found: Any) -> str:
        return f"the older release {self.name} can be changed by others than root"


def is_tainted(host: Host, id: str) -> bool:
    directory = f"{release.RELEASES}/{id}"
    found = [("", host.path(directory).lstat()), *ownership.walk(host, directory)]
    return any(ownership.weakness(host, status) for name, status in found if name != f"lib/{launcher.NAME}")


def unused(host: Host, current: str) -> list[str]:
    others = [id for id in release.installed(host) if id != current]
    if len(others) < KEPT:
        return []
    replaced_at = _replacement_times(host)
    others.sort(key=lambda id: replaced_at.get(id, 0))
    processes = list(_processes(host))
    return [
        id
        for id in others[: len(others) - KEPT + 1]
        if not any(_may_use(words, started, id, replaced_at.get(id, 0)) for words, started in processes)
    ]


def _may_use(words: list[str], started: float, id: str, replaced_at: float) -> bool:
    if any(word.startswith(f"{release.RELEASES}/{id}/") for word in words):
        return True
    # A command started through the link does not say which release it got. A generation is dated
    # when it is begun, and the link moves some minutes later at most.
    through_link = any(word in (release.COMMAND, f"{release.CURRENT}/bin/wt") for word in words[:3])
    return through_link and started < replaced_at + 900


def _replacement_times(host: Host) -> dict[str, float]:
    times, previous = {}, None
    for begun, controls in Journal(host).history():
        id = controls.get("runtime", {}).get("release")
        if previous and previous != id:
            times[previous] = begun
        previous = id
    return {**times, previous: float("inf")} if previous else times


def _processes(host: Host) -> Iterator[tuple[list[str], float]]:
    """Each process's arguments, and when it started."""
    booted = int((host.text("/proc/stat") or "").partition("\nbtime ")[2].split()[0])
    for pid in filter(str.isdecimal, host.listing("/proc")):
        try:
            arguments, status = host.text(f"/proc/{pid}/cmdline"), host.text(f"/proc/{pid}/stat")
        except ProcessLookupError:
            continue
        if arguments and status:
            ticks = int(status.rpartition(")")[2].split()[19])
            yield arguments.split("\0"), booted + ticks / os.sysconf("SC_CLK_TCK")
