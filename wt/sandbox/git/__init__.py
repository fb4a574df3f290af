"""Lets git work in an egg, and keeps what it runs on the host out of the egg's hands.

paths           which files of a repository run code. They are read-only.
private_config  the copy of a repository's config that an egg edits; `carry` says what of it goes back
worktrees       keeps git from pruning the worktrees that an egg cannot see
unwritable      keeps git from recording, as a change, what an egg cannot see or write; see also `checkout`
shelf           wt's own files for all this, among them shim.sh, which stands in front of git
"""

from __future__ import annotations

import os

from wt._paths import is_within
from wt.sandbox.errand import Errand
from wt.sandbox.git import paths, private_config
from wt.sandbox.git.shelf import Shelf
from wt.sandbox.git.worktrees import Worktrees

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from wt.policy.model import Policy
    from wt.sandbox.access import AccessMap
    from wt.sandbox.session import Session

# Each costs the egg's init a descriptor. The configs of further submodules are read-only.
_MOST_PRIVATE_CONFIGS = 200


class Repositories(Errand):
    def __init__(self, policy: Policy, session: Session) -> None:
        super().__init__(policy, session)
        self._configs: list[private_config.PrivateConfig] = []
        self._worktrees: list[Worktrees] = []

    def plan(self, access: AccessMap) -> None:
        self._release_tracked_policies(access)
        workspace = self.policy.workspace
        lifted = [path for path in access.named if "/.git/" in path + "/" and access.at(path) == "rw"]
        sensitive = self._sensitive_in_grants(access) + self._open_own_repository(access)
        shelf = Shelf(self.policy, self.session, access)
        repositories = dict.fromkeys(
            os.path.dirname(path)
            for path in sensitive
            if path.endswith("/config") and _is_plain(path, access)
        )
        self._worktrees = [Worktrees(repository, shelf) for repository in repositories]
        for worktrees in self._worktrees:
            worktrees.plan()
        for path in sensitive:
            if any(is_within(path, root) for root in lifted if root != workspace):
                continue
            repository, name = os.path.split(path)
            has_room = len(self._configs) < _MOST_PRIVATE_CONFIGS
            if name == "config" and has_room and _is_plain(path, access) and path not in access.named:
                self._configs += private_config.substitute(repository, shelf)
            access.protect(path)

    def watched(self) -> Iterable[str]:
        for config in self._configs:
            yield from config.watched()
        for worktrees in self._worktrees:
            yield from worktrees.watched()

    def attend(self) -> None:
        for config in self._configs:
            config.exchange()
        for worktrees in self._worktrees:
            worktrees.lock_new()

    def finish(self) -> None:
        for worktrees in self._worktrees:
            worktrees.unlock()
        for config in self._configs:
            self.session.notes += config.finish()

    def _sensitive_in_grants(self, access: AccessMap) -> list[str]:
        sensitive = []
        for root in sorted(path for path in access.named if access.at(path) == "rw" and os.path.isdir(path)):
            if root == self.policy.workspace or os.path.lexists(os.path.join(root, ".git")):
                sensitive += paths.sensitive_paths(root)
        return sensitive

    def _open_own_repository(self, access: AccessMap) -> list[str]:
        """That of a subdirectory, a linked worktree or a submodule lies outside the workspace."""
        policy = self.policy
        if policy.sealed or access.at(policy.workspace) != "rw":
            return []
        top = policy.project if policy.project and access.shows(policy.project) else policy.workspace
        own = f"{top}/.git"
        is_above = top != policy.workspace and os.path.isdir(own) and not os.path.islink(own)
        shared = own if is_above else paths.shared_directory(top)
        if shared and top != policy.workspace:
            # On its way up from the workspace, git may meet a view, which is another file system.
            self.session.variables["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"
        if not shared or access.at(shared) == "deny" or shared in access.named:
            return []
        # A rule further up, such as `ro:~`, is there to show things, and says nothing of this repository.
        if any(access.at(path) == "ro" for path in {top, own} & (access.named | access.frozen)):
            return []
        access.grants[shared] = "rw"
        return paths.sensitive_in_repository(shared)

    def _release_tracked_policies(self, access: AccessMap) -> None:
        """A switch of branches has to change them. The next start asks about an edit that loosens one."""
        frozen = [path for path in self.policy.remembered if path in access.frozen and os.path.lexists(path)]
        if frozen:
            from wt.sandbox.git import index

            for path in index.tracked(self.policy.project, frozen, self.session, access):
                access.frozen.difference_update([path, *access.table.names_for(path)])


def _is_plain(path: str, access: AccessMap) -> bool:
    """Whether it is a regular file that the egg could write, with no link on the way to it."""
    return access.at(path) == "rw" and os.path.isfile(path) and os.path.realpath(path) == path
