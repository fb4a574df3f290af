"""Finds the denied files that an egg can read all the same, because they were once committed."""

from __future__ import annotations

import os

from wt._errors import EnforcementError
from wt.sandbox.git import paths
from wt.sandbox.git.memo import Memo
from wt.sandbox.git.names import listed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.sandbox.access import AccessMap
    from wt.sandbox.git.command import Git
    from wt.sandbox.session import Session

# One of these changes with every commit, fetch, and removal of history.
_OF_CHECKOUT = ("index", "logs/HEAD", "FETCH_HEAD")
_SHARED = ("packed-refs", "objects/pack", "refs", "refs/heads", "refs/tags", "reftable")


def warnings(
    checkout: str, directory: str, pathspecs: list[str], session: Session, access: AccessMap
) -> list[str]:
    common = paths.common_directory(directory)
    files = [*(f"{directory}/{name}" for name in _OF_CHECKOUT), *(f"{common}/{name}" for name in _SHARED)]
    stamps = [*map(paths.stamp, files)]
    memo = Memo(session, "history", checkout, pathspecs)
    known, tips, found = memo.recall() or (None, b"", [])
    if known != stamps:
        from wt.sandbox.git import command

        git = command.find(access)
        if git is None:
            return []
        now = git.ask(checkout, "rev-list", "--no-walk", "--all") or b""
        try:
            found = _search(git, checkout, pathspecs, tips, found) if now != tips else found
        except EnforcementError:
            memo.keep((stamps, now, found))
            return [f"the history of {checkout} is too long to search for denied files"]
        memo.keep((stamps, now, found))
    if not found:
        return []
    return [
        f"denied, but in git's history, where the egg can read it: {listed(found)}\n"
        f"fix: replace any secret that was committed, or deny {common} too"
    ]


def _search(git: Git, checkout: str, pathspecs: list[str], tips: bytes, found: list[str]) -> list[str]:
    """Only the commits since `tips`, unless history was rewritten."""
    if tips and git.ask(checkout, "rev-list", "-1", "--stdin", "--not", "--all", given=tips) != b"":
        tips, found = b"", []
    given = b"".join(b"^%s\n" % tip for tip in tips.split())
    options = ("--all", "--full-history", "--objects", "--filter=object:type=blob", "--missing=allow-any")
    objects = git.ask(checkout, "rev-list", *options, "--stdin", "--", *pathspecs, given=given) or b""
    names = {os.fsdecode(line.partition(b" ")[2]) for line in objects.split(b"\n")}
    return sorted(names.union(found) - {""})
