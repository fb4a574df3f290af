"""Finds the files of a repository that make git run code on the host, long after the egg has gone."""

from __future__ import annotations

import os
import stat

from wt._errors import EnforcementError

# `commondir` sends git to another directory for its hooks and config.
_RUNS_CODE = ("hooks", "config", "config.worktree", "commondir")
_HOLDS_NO_REPOSITORY = {"objects", "refs", "logs", "hooks", "info", "lfs", "rr-cache"}
_MOST_DIRECTORIES = 10_000
_MOST_BYTES = 1 << 20


def shared_directory(checkout: str) -> str | None:
    """The repository, elsewhere, that a linked worktree or a submodule's checkout commits into.

    Anyone can write a `.git` file, so it counts only when the repository names this checkout in return.
    """
    own = _pointed_at(checkout)
    if own is None:
        return None
    worktrees = os.path.dirname(own)
    if os.path.basename(worktrees) == "worktrees":
        named = _read(f"{own}/gitdir").strip()
        common = os.path.dirname(worktrees)
        if named and _same(os.path.join(own, named), checkout + "/.git") and _is_repository(common):
            return common
    if "/.git/modules/" in own and _checkout_of(own) == checkout:
        return own
    return None


def sensitive_paths(checkout: str) -> list[str]:
    """What must stay read-only for the repository at `checkout`. Some of these may not exist."""
    dot_git = os.path.join(checkout, ".git")
    if os.path.isdir(dot_git):
        return sensitive_in_repository(dot_git)
    own = _pointed_at(checkout)
    return [dot_git, *(sensitive_in_repository(own) if own else ())]


def sensitive_in_repository(repository: str) -> list[str]:
    paths = [f"{repository}/{name}" for name in _RUNS_CODE]
    pending = [f"{repository}/modules", f"{repository}/worktrees"]
    for _ in range(_MOST_DIRECTORIES):
        if not pending:
            return paths
        directory = pending.pop()
        entries = _entries(directory)
        is_git_directory = "config" in entries or "gitdir" in entries
        if is_git_directory:
            paths += [f"{directory}/{name}" for name in (*_RUNS_CODE, "gitdir")]
            checkout = _checkout_of(directory)
            if checkout and os.path.isfile(checkout + "/.git"):
                paths.append(checkout + "/.git")
        pending += [
            f"{directory}/{name}"
            for name, is_directory in entries.items()
            if is_directory and not (is_git_directory and name in _HOLDS_NO_REPOSITORY)
        ]
    raise EnforcementError(
        f"{repository} has over {_MOST_DIRECTORIES} directories of submodules and worktrees to protect",
        "remove those that are no longer used",
    )


def _pointed_at(checkout: str) -> str | None:
    label, _, target = _read(os.path.join(checkout, ".git")).partition(": ")
    if label != "gitdir" or "\0" in target:
        return None
    return os.path.realpath(os.path.join(checkout, target.rstrip("\r\n")))


def _checkout_of(repository: str) -> str | None:
    """A submodule's `core.worktree`, in the form that git itself writes."""
    for line in _read(f"{repository}/config").splitlines():
        key, _, value = line.partition("=")
        if key.strip() == "worktree" and "\0" not in value:
            return os.path.normpath(os.path.join(repository, value.strip().strip('"')))
    return None


def _is_repository(path: str) -> bool:
    return os.path.isfile(f"{path}/HEAD") and os.path.isdir(f"{path}/objects")


def _same(named: str, expected: str) -> bool:
    return "\0" not in named and os.path.normpath(named) == expected


def _entries(directory: str) -> dict[str, bool]:
    """Each name, and whether it is a directory. Other errors stop the egg: they could hide a hook."""
    try:
        with os.scandir(directory) as entries:
            return {entry.name: entry.is_dir() for entry in entries}
    except (FileNotFoundError, NotADirectoryError):
        return {}


def _read(path: str) -> str:
    try:
        # A FIFO left here by an egg must not hold up the next one.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    try:
        is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
        return os.fsdecode(os.read(descriptor, _MOST_BYTES)) if is_file else ""
    finally:
        os.close(descriptor)
