"""Parts the workspace's files from those elsewhere that they are hard links to."""

from __future__ import annotations

from wt.sandbox.errand import Errand


class HardLinks(Errand):
    pass
