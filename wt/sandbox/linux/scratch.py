"""The egg's private directories, such as /tmp, whose contents are memory."""

from __future__ import annotations

from wt.sandbox.linux import kernel


class Scratch:
    def directory(self, attributes: int, mode: int) -> int:
        """A detached mount of a new, empty directory."""
        return kernel.new_filesystem("tmpfs", attributes, mode=f"{mode:o}")
