"""Notices an egg's edit of the project's policy."""

from __future__ import annotations

from wt.sandbox.errand import Errand


class PolicyFiles(Errand):
    pass
