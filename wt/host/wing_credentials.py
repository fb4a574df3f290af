"""Root's copies of the credentials that wings were given, so that a host can go back with no controller.

A generation, which every account can read, only names a copy. The name is random: a digest would let
anyone test a guess.
"""

from __future__ import annotations

import os

from . import ownership
from .files import make_directories, replace_file
from .journal import DIRECTORY, Journal
from .system import Host, Refusal

KEPT = 3

_COPIES = f"{DIRECTORY}/private/wing-credentials"


def keep(host: Host, payload: str, *, check: bool = False) -> str:
    """The copy's name, or "" if there is nothing to keep. The same payload keeps its name."""
    if not payload:
        return ""
    names = [name for name in host.listing(_COPIES) if not name.startswith(".")]
    name = next((name for name in names if read(host, name) == payload), os.urandom(8).hex())
    in_force = Journal(host).settings().get("wing", {}).get("credentials")
    if check or name == in_force:
        return name
    if weakness := next(ownership.on_the_way_to(host, _COPIES), None):
        raise Refusal(f"{weakness}, so no credential can be kept there", "let only root write there")
    for directory in (os.path.dirname(_COPIES), _COPIES):
        make_directories(host.path(directory), 0o700)
    replace_file(host.path(f"{_COPIES}/{name}"), payload.encode(), lambda descriptor: None)
    others = [host.path(f"{_COPIES}/{other}") for other in names if other != name]
    others.sort(key=lambda path: (path.name == in_force, path.stat().st_mtime_ns), reverse=True)
    for path in others[KEPT - 1 :]:
        path.unlink()
    return name


def read(host: Host, name: str) -> str:
    """Empty if the copy is gone, and for anyone but root."""
    if not name or os.geteuid() != host.root_uid:
        return ""
    return host.text(f"{_COPIES}/{name}") or ""
