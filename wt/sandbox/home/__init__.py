"""The egg's own HOME."""

from __future__ import annotations

import os

from wt.sandbox.errand import Errand

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.sandbox.access import AccessMap


class Home(Errand):
    def plan(self, access: AccessMap) -> None:
        home = self.policy.home
        if access.at(home) == "private" and not self.policy.jail:
            directory = f"{self.session.project.directory}/home"
            os.makedirs(directory, 0o700, exist_ok=True)
            access.substitute(home, directory, writable=True)
