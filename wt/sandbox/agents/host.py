"""Decides which of the host's files wt may carry for an agent. What it copies, no mount can hide."""

from __future__ import annotations

import os
import stat

from wt._paths import is_within
from wt.policy import homes, profiles
from wt.sandbox import projects
from wt.sandbox.links import lineage, resolve
from wt.sandbox.owned import Owned

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.policy.model import Policy
    from wt.sandbox.access import AccessMap


class HostFiles:
    def __init__(self, policy: Policy, access: AccessMap, project: projects.Project) -> None:
        self._policy, self._access = policy, access
        self._state = os.path.dirname(os.path.dirname(project.directory))
        # The variables that move a directory need not all be passed to the egg.
        self.environ = {**os.environ, **dict(policy.environment)}
        directories = profiles.find(policy.agent or "").directories
        own = {path for each in directories for path in each.secrets(policy.home, self.environ)}
        # A login is denied unasked wherever a rule would show it. That is not meant for its own agent.
        unasked = {
            rule.path for rule in policy.paths if rule.mode == "deny" and rule.origin.kind == "automatic"
        }
        lifted = {name for path in own & unasked for name in access.table.names_for(resolve(path).path)}
        self.denied = access.denied - lifted
        self.closed = self.denied | (set(homes.credential_stores(policy.home)) - own)

    def follow(self, path: str) -> str | None:
        """Where a path leads, unless that is closed to the egg, or an egg could have chosen it."""
        resolved = resolve(path)
        real = resolved.path
        if not self.closed.isdisjoint(lineage(real)) or is_within(self._policy.home, real):
            return None
        for link in () if self._access.shows(real) else resolved.links:
            if not is_within(real, self._eggs_ground(link)):
                self._warn(
                    f"{path} is not carried into the egg: an egg could have made the link {link}\n"
                    f"fix: if {real} is what you want, add ro:{real} to the policy"
                )
                return None
        return real

    def is_frozen(self, real: str) -> bool:
        """Whether a rule keeps the egg from changing it, so that wt must not do so for the egg."""
        return not self._access.frozen.isdisjoint(lineage(real))

    def show(self, path: str) -> None:
        """Read-only, at the same path."""
        if os.path.exists(path) and (real := self.follow(path)):
            self._access.links.update(resolve(path).links)
            if self._access.is_hidden(real):
                self._access.grants.setdefault(real, "ro")

    def _eggs_ground(self, link: str) -> str:
        """The nearest directory above a link that this egg writes, or that has been an egg's project."""
        writable = {rule.path for rule in self._policy.paths if rule.mode == "rw" and not rule.create}
        for directory in lineage(link)[1:]:
            if is_within(self._policy.home, directory):
                break  # an egg that works there cannot change the dotfiles
            if directory in writable or os.path.isdir(projects.find(self._state, directory)):
                return directory
        return "/"

    def _warn(self, warning: str) -> None:
        if warning not in self._access.warnings:
            self._access.warnings.append(warning)


def read(real: str, most_bytes: int) -> bytes | None:
    """None unless it is a regular file, of at most that size."""
    try:
        with open(os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            return file.read() if stat.S_ISREG(status.st_mode) and status.st_size <= most_bytes else None
    except OSError:
        return None


def write(real: str, content: bytes, modified_ns: int = 0) -> None:
    directory, name = os.path.split(real)
    for missing in reversed([path for path in lineage(directory) if not os.path.isdir(path)]):
        os.makedirs(missing, 0o700, exist_ok=True)
    Owned(directory).write(name, content, modified_ns=modified_ns)
