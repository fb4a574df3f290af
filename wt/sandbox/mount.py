"""One entry of a layout."""

from __future__ import annotations

import os
import stat

from wt._record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Kind = Literal["ro", "rw", "layered", "view", "private", "empty", "mask", "link"]


class Mount(Record):
    """What the egg finds at a path.

    ro, rw   the host's file, directory or link; or `source`, which wt has put in its place
    layered  the directories `beneath`, with the egg's changes going to `source`. Overlayfs also needs `work`.
    view     a read-only directory with the host's entries as they are now, less `omit`. Unlike a mask, it
             keeps a name hidden when the host creates or replaces it later.
    private  an empty writable directory
    empty    a read-only directory that holds only the way to what is mounted beneath it
    mask     an empty read-only file or directory
    link     a copy of the host's link, inside a private directory
    """

    kind: Kind
    path: str
    omit: frozenset[str] = frozenset()
    source: str = ""
    beneath: tuple[str, ...] = ()
    work: str = ""
    # If the layers cannot be mounted, the last of `beneath` is shown read-only, and not `source`.
    needs_beneath: bool = False

    def is_directory(self) -> bool:
        if self.kind in ("layered", "private", "empty"):
            return True
        try:
            return stat.S_ISDIR(os.lstat(self.source or self.path).st_mode)
        except OSError:
            return False
