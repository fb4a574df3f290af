"""Hides what a policy's patterns match."""

from __future__ import annotations

from wt.sandbox.errand import Errand


class Patterns(Errand):
    pass
