"""Which project a directory belongs to. On the launch path."""

from __future__ import annotations

import os

from wt._paths import is_within
from wt.policy.layers import lineage


def top(workspace: str, home: str) -> str:
    """The nearest checkout of the user's that holds the workspace, or else the workspace.

    A repository of dotfiles in HOME does not make all of HOME one project.
    """
    for directory in lineage(workspace):
        if is_within(home, directory):
            break
        try:
            if os.lstat(f"{directory}/.git").st_uid == os.geteuid():
                return directory
        except OSError:
            continue
    return workspace
