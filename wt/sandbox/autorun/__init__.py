"""What the host would run unasked from a workspace."""

from __future__ import annotations

from wt.sandbox.errand import Errand


class Autorun(Errand):
    pass
