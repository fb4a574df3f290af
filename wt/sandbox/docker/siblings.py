"""Files such as ~/.claude.json in a container, whose init cannot reach the host's: wt saves them instead."""

from __future__ import annotations

import os

from wt.sandbox.linux.siblings import Siblings


class ContainerSiblings(Siblings):
    def copy_into(self, directory: int) -> None:
        """`directory` is the container's private one, as its init handed it out. It is taken over."""
        self.private_directory = f"/proc/self/fd/{directory}"
        self.copy_in(directory)

    def save(self) -> list[str]:
        try:
            return super().save()
        except PermissionError:
            # A command can chmod the private directory, and the other reports must still be made.
            return [f"nothing more was saved to {self.directory}, because permissions were removed"]

    def close(self) -> None:
        os.close(self._host)
        if self._egg >= 0:
            os.close(self._egg)
