"""Lets git work in an egg, and keeps what it runs on the host out of the egg's hands."""

from __future__ import annotations

import os

from wt._paths import is_within
from wt.sandbox.errand import Errand
from wt.sandbox.git import paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.sandbox.access import AccessMap


class Repositories(Errand):
    def plan(self, access: AccessMap) -> None:
        workspace = self.policy.workspace
        sensitive = []
        for root in [path for path in access.named if access.at(path) == "rw" and os.path.isdir(path)]:
            if root == workspace or os.path.lexists(os.path.join(root, ".git")):
                sensitive += paths.sensitive_paths(root)
        shared = paths.shared_directory(workspace) if access.at(workspace) == "rw" else None
        if shared and access.at(shared) != "deny" and shared not in access.named and not self.policy.sealed:
            access.grants[shared] = "rw"
            sensitive += paths.sensitive_in_repository(shared)
        lifted = [path for path in access.named if "/.git/" in path + "/" and access.at(path) == "rw"]
        for path in sensitive:
            if not any(is_within(path, root) for root in lifted if root != workspace):
                access.protect(path)
