"""Finds the files of a repository that make git run code on the host, long after the egg has gone."""

from __future__ import annotations

import errno
import os
import stat

from wt._errors import EnforcementError

# `commondir` sends git to another directory for its hooks and config.
_RUNS_CODE = ("hooks", "config", "config.worktree", "commondir")
_HOLDS_NO_REPOSITORY = {"objects", "refs", "logs", "hooks", "info", "lfs", "rr-cache"}
_MOST_DIRECTORIES = 10_000
_MOST_BYTES = 1 << 20
# Git could not read such a path either. Any other error stops the egg: it could hide a hook.
_LEADS_NOWHERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)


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


def git_directory(checkout: str) -> str | None:
    """Where a checkout keeps its HEAD and its index."""
    dot_git = os.path.join(checkout, ".git")
    return os.path.realpath(dot_git) if os.path.isdir(dot_git) else _pointed_at(checkout)


def common_directory(git_directory: str) -> str:
    """Where it keeps what all worktrees share."""
    worktrees = os.path.dirname(git_directory)
    return os.path.dirname(worktrees) if os.path.basename(worktrees) == "worktrees" else git_directory


def checkout_of(git_directory: str) -> str | None:
    if os.path.basename(git_directory) == ".git":
        return os.path.dirname(git_directory)
    named = _read(f"{git_directory}/gitdir").strip()
    if named.endswith("/.git") and "\0" not in named:
        return os.path.dirname(os.path.normpath(os.path.join(git_directory, named)))
    return _checkout_of(git_directory)


def stamp(path: str) -> tuple[int, ...]:
    """Differs once the file has changed."""
    status = _status(path)
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if status else ()


def sensitive_paths(checkout: str) -> list[str]:
    """What must stay read-only for the repository at `checkout`. Some of these may not exist."""
    dot_git = os.path.join(checkout, ".git")
    if os.path.isdir(dot_git):
        # Once `.git` is damaged, git takes a checkout that holds a HEAD for the repository itself.
        return [os.path.join(checkout, "HEAD"), *sensitive_in_repository(dot_git)]
    own = _pointed_at(checkout)
    return [dot_git, *(sensitive_in_repository(own) if own else ())]


def sensitive_in_repository(repository: str) -> list[str]:
    paths = [f"{repository}/{name}" for name in _RUNS_CODE]
    pending = [f"{repository}/modules", *_registered(repository)]
    seen = set()
    for _ in range(_MOST_DIRECTORIES):
        if not pending:
            return paths
        directory = pending.pop()
        status = _status(directory)
        if status is None or (status.st_dev, status.st_ino) in seen:
            continue
        seen.add((status.st_dev, status.st_ino))
        entries = _entries(directory)
        # A directory named `config` is a submodule of that name.
        is_git_directory = False in (entries.get("config"), entries.get("gitdir"))
        if is_git_directory:
            paths += [f"{directory}/{name}" for name in (*_RUNS_CODE, "gitdir")]
            paths += _git_files_of(directory)
            pending += _registered(directory)
        pending += [
            f"{directory}/{name}"
            for name, is_directory in entries.items()
            if is_directory and not (is_git_directory and name in _HOLDS_NO_REPOSITORY)
        ]
    raise EnforcementError(
        f"{repository} has over {_MOST_DIRECTORIES} directories of submodules and worktrees to protect",
        "remove those that are no longer used",
    )


def _registered(repository: str) -> list[str]:
    """Worktrees, and the submodules that the config names: a search alone could be misled by a decoy."""
    worktrees = f"{repository}/worktrees"
    headings = (line.strip() for line in _read(f"{repository}/config").splitlines() if "\0" not in line)
    submodules = (
        line.partition('"')[2].rpartition('"')[0] for line in headings if line.startswith("[submodule ")
    )
    return [
        *(f"{worktrees}/{name}" for name in _entries(worktrees)),
        *(f"{repository}/modules/{name}" for name in submodules),
    ]


def _git_files_of(repository: str) -> list[str]:
    """The `.git` file through which a submodule's or a worktree's checkout finds this repository."""
    checkout = _checkout_of(repository)
    named = (f"{checkout}/.git" if checkout else "", _read(f"{repository}/gitdir").strip())
    files = (os.path.normpath(os.path.join(repository, path)) for path in named if path.endswith("/.git"))
    return list(filter(os.path.isfile, files))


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


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError as error:
        if error.errno in _LEADS_NOWHERE:
            return None
        raise


def _entries(directory: str) -> dict[str, bool]:
    """Each name, and whether it is a directory."""
    try:
        with os.scandir(directory) as entries:
            return {
                entry.name: entry.is_dir() if not entry.is_symlink() else _leads_to_directory(entry.path)
                for entry in entries
            }
    except OSError as error:
        if error.errno in _LEADS_NOWHERE:
            return {}
        raise


def _leads_to_directory(link: str) -> bool:
    status = _status(link)
    return status is not None and stat.S_ISDIR(status.st_mode)


def _read(path: str) -> str:
    """An egg may have left a FIFO here, or a link to a device that acts on being opened."""
    status = _status(path)
    if status is None or not stat.S_ISREG(status.st_mode):
        return ""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        return os.fsdecode(os.read(descriptor, min(status.st_size, _MOST_BYTES)))
    finally:
        os.close(descriptor)
