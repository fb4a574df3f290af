"""What backends protect or open with no rule to say so, as far as trust has to know. On the launch path.

A rule that names a guarded path lifts its guard, so it is wider than the same path granted from above.
"""

from __future__ import annotations

import os

from wt._paths import is_within
from wt.policy import layers, profiles, project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from wt.policy.layers import Places
    from wt.policy.model import PathRule

_GIT_RUNS = ("hooks", "config", "config.worktree", "commondir")


def guarded(grants: Mapping[str, PathRule], places: Places) -> set[str]:
    """The real paths that stay read-only inside these grants, or that may hold some that do."""
    writable = {os.path.realpath(path) for path, rule in grants.items() if rule.mode == "rw"}
    paths = [places.expand("~/.cache/wt")]
    if os.path.isabs(places.cache_home):
        paths.append(f"{places.cache_home}/wt")
    if not writable.isdisjoint(layers.lineage(places.home)):
        paths += _dotfiles(places.home)
    named_by_none = set(map(os.path.realpath, paths)) - writable
    return named_by_none.union(os.path.realpath(path) for root in writable for path in _of_checkout(root))


def is_guarded_by_name(path: str, covered_from: str, home: str) -> bool:
    """Whether the way down from a wider grant enters a repository's own files, or a dotfile in HOME."""
    for ancestor in layers.lineage(path):
        if ancestor == covered_from:
            break
        directory, name = os.path.split(ancestor)
        if name == ".git" or (directory == home and name.startswith(".")):
            return True
        if os.path.lexists(f"{ancestor}/HEAD") or os.path.lexists(f"{directory}/HEAD"):
            return True
    return False


def agents_directories(places: Places) -> list[str]:
    return [*profiles.all_directories(places.home), *map(places.expand, places.agent_homes)]


def is_opened_unasked(path: str, places: Places) -> bool:
    """Whether this may be in the repository that a subdirectory or a worktree commits into."""
    top = project.top(places.workspace, places.home)
    if is_within(path, f"{top}/.git") and os.path.lexists(f"{top}/.git"):
        return True
    return os.path.isfile(f"{top}/.git") and any(
        os.path.lexists(head)
        for head in (f"{path}/.git/HEAD", *(f"{ancestor}/HEAD" for ancestor in layers.lineage(path)))
    )


def overlaps(path: str, guards: set[str]) -> bool:
    return any(is_within(path, guard) or is_within(guard, path) for guard in guards)


def _of_checkout(root: str) -> Iterator[str]:
    dot_git = f"{root}/.git"
    if os.path.isfile(dot_git) or any(
        os.path.lexists(f"{dot_git}/{name}") for name in ("modules", "worktrees")
    ):
        yield root  # only a search of the repository would tell where its other parts lie
    if os.path.isdir(dot_git):
        yield from (dot_git, f"{root}/HEAD", *(f"{dot_git}/{name}" for name in _GIT_RUNS))


def _dotfiles(home: str) -> list[str]:
    try:
        return [f"{home}/{name}" for name in os.listdir(home) if name.startswith(".")]
    except OSError:
        return []  # no backend starts an egg in a writable HOME that it cannot list
