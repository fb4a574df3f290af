"""Which checks --only and --skip leave."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from wt._errors import WtError


def select(ids: Collection[str], only: Sequence[str], skip: Sequence[str]) -> frozenset[str]:
    """Each entry is a list of ids, groups and globs. One that matches nothing is taken for a mistake."""
    chosen = (_matching(ids, only, "--only") if only else set(ids)) - _matching(ids, skip, "--skip")
    if not chosen:
        raise WtError("no check is selected, so nothing would be verified", "widen --only, or narrow --skip")
    return frozenset(chosen)


def no_such_check(name: str, ids: Collection[str]) -> str:
    """The fix for a name that is not a check's."""
    from difflib import get_close_matches

    nearest = get_close_matches(name, ids, n=1)
    return f"did you mean {nearest[0]}?" if nearest else "`wt verify --list` shows the checks"


def _matching(ids: Collection[str], entries: Sequence[str], flag: str) -> set[str]:
    matched: set[str] = set()
    for pattern in filter(None, map(str.strip, ",".join(entries).split(","))):
        found = {id for id in ids if pattern in (id, id.partition(".")[0]) or fnmatchcase(id, pattern)}
        if not found:
            groups = {id.partition(".")[0] for id in ids}
            raise WtError(f"{flag} {pattern} matches no check", no_such_check(pattern, {*ids, *groups}))
        matched |= found
    return matched
