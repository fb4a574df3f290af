"""Keeps a tracked file that was set aside from being committed as deleted."""

from __future__ import annotations

import os

from wt.sandbox.autorun import files
from wt.sandbox.autorun.search import git_directory_of
from wt.sandbox.git import command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.sandbox.access import AccessMap
    from wt.sandbox.autorun.ledger import Ledger

_MOST_BYTES = 256 << 20


def overlook(access: AccessMap | None, book: Ledger, checkout: str, path: str, is_overlooked: bool) -> None:
    index = f"{git_directory_of(checkout)}/index"
    git = command.find(access)
    if git is None or (access and access.at(index) != "rw") or os.path.lexists(f"{index}.lock"):
        return
    try:
        before = files.read(index, _MOST_BYTES)
    except files.Unreadable:
        return
    name = path[len(checkout) + 1 :]
    after = before and git.mark(before[1], name, overlooked=is_overlooked, scratch=book.directory)
    if before and after and files.read(index, _MOST_BYTES) == before:
        files.write(index, (before[0], after))
