"""Which project a directory belongs to. On the launch path."""

from __future__ import annotations

from wt._paths import is_within
from wt.policy.layers import lineage
from wt.policy.memory import CHECKOUT, View


def top(workspace: str, home: str) -> str:
    return directories(workspace, home, View())[-1]


def directories(workspace: str, home: str, view: View) -> list[str]:
    """From the workspace up to the nearest checkout of the user's that holds it, or else the workspace alone.

    A repository of dotfiles in HOME does not make all of HOME one project.
    """
    way = []
    for directory in lineage(workspace):
        if is_within(home, directory):
            break
        way.append(directory)
        if view.exists(f"{directory}/{CHECKOUT}"):
            return way
    return [workspace]
