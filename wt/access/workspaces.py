"""Which directories a client may work in. An egg writes its workspace, so the choice of one is a grant."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from wt._errors import EnforcementError
from wt._paths import PACKAGE_DIR, is_within
from wt.policy.guards import is_guarded_by_name, overlaps
from wt.policy.layers import lineage
from wt.sandbox import git

_SYSTEM = (
    *("/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/opt", "/proc", "/run", "/sbin", "/snap"),
    *("/sys", "/usr", "/var"),
)
_SHARED_TEMPORARY = ("/tmp", "/var/tmp")


def objection(directory: str, paths: Sequence[str], home: str, started_in: str = "") -> str:
    """Why not, or "". `directory` has no links in it. `started_in` is where a person started the client."""
    roots = [root for root in map(os.path.realpath, _unplanted(paths)) if is_within(directory, root)]
    if paths and not roots:
        return "it is outside the wing's `paths`"
    root = max(roots, key=len, default="/")
    if is_guarded_by_name(directory, root, home) or _opens_an_outer_repository(directory, root):
        return "what is written in a repository's own files, or a dot-directory of HOME, runs on the host"
    if roots:
        return ""
    # A project's own virtualenv may be on PATH, or be the one that wt runs from.
    if directory != started_in and _holds_programs(directory, home):
        return _too_wide(directory, home) or "it holds programs that run on the host"
    return _too_wide(directory, home)


def _opens_an_outer_repository(directory: str, root: str) -> bool:
    """Its linked hooks and its submodules' `.git` files are guarded only when its top is the workspace."""
    above = [each for each in lineage(directory) if each != directory and is_within(each, root)]
    try:
        guarded = [
            os.path.realpath(path)
            for checkout in above
            if os.path.lexists(f"{checkout}/.git")
            for path in git.sensitive_paths(checkout)
        ]
    except (OSError, EnforcementError):
        return True
    return overlaps(directory, {path for path in guarded if not is_within(path, f"{directory}/.git")})


def _unplanted(paths: Sequence[str]) -> list[str]:
    """An egg in one root could turn a root beneath it into a link to anywhere."""

    def passes_through(path: str, other: str) -> bool:
        root = os.path.realpath(other)
        while path != "/":
            path = os.path.dirname(path)
            if is_within(os.path.realpath(path), root):
                return True
        return False

    return [
        path
        for path in paths
        if os.path.realpath(path) == path
        or not any(passes_through(path, other) for other in paths if other != path)
    ]


def _holds_programs(directory: str, home: str) -> bool:
    trees = [os.path.realpath(tree) for tree in (PACKAGE_DIR, sys.prefix, sys.base_prefix, f"{home}/bin")]
    searched = [os.path.realpath(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    is_inside = any(is_within(directory, tree) for tree in trees)
    return is_inside or any(is_within(path, directory) for path in (*trees, *searched))


def _too_wide(directory: str, home: str) -> str:
    """With no `paths`, the operator has trusted projects, and not the places that the host runs code from."""
    if is_within(home, directory) or directory in _SHARED_TEMPORARY:
        return "it holds far more than a project"
    if is_within(directory, home):
        return ""
    if any(is_within(directory, root) for root in _SYSTEM) and not is_within(directory, "/var/tmp"):
        return "it belongs to the system"
    if os.path.exists(directory) and os.stat(directory).st_uid != os.geteuid():
        return "it belongs to another user"
    return ""
