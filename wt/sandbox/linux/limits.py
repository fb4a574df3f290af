"""Holds a policy's resource limits: with a cgroup where the host gives one, and with rlimits."""

from __future__ import annotations

import resource

from wt._errors import EnforcementError
from wt._text import tell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.policy.model import Resources
    from wt.sandbox.linux.cgroup import Cgroup

# Node reserves this much address space before WebAssembly, and so fetch(), will start. 8 GiB is too little.
_LEAST_ADDRESS_SPACE = 16 << 30
_NEEDS_CGROUP = {"memory_bytes": "resources.memory", "max_pids": "resources.max_pids"}
_FIX = "provision this host with the cgroups role, or run `sudo wt doctor --fix`"


class Limits:
    def __init__(self, session_id: str, resources: Resources) -> None:
        self._resources = resources
        self._cgroup: Cgroup | None = None
        self._callers_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = [field for field in _NEEDS_CGROUP if getattr(resources, field)]
        if not wanted:
            return
        from wt.sandbox.linux import cgroup

        try:
            self._cgroup = cgroup.Cgroup(session_id, resources)
        except cgroup.UnavailableError as reason:
            names = " and ".join(_NEEDS_CGROUP[field] for field in wanted)
            if not resources.mandatory.isdisjoint(wanted):
                cause = f"cannot hold {names}, as the operator's ceiling requires: {reason}"
                raise EnforcementError(cause, _FIX) from reason
            tell(f"warning: {names} will not be held, for want of a cgroup: {reason}\nfix: {_FIX}")

    def allow_all_descriptors(self) -> None:
        """For the init, which holds one for each directory that it builds or watches."""
        most = self._callers_descriptors[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def set_rlimits(self) -> None:
        resources = self._resources
        resource.setrlimit(resource.RLIMIT_NOFILE, self._callers_descriptors)
        if resources.cpu_seconds:
            # SIGXCPU at the limit, and SIGKILL a second later for a program that ignores it.
            _lower(resource.RLIMIT_CPU, resources.cpu_seconds, resources.cpu_seconds + 1)
        if resources.max_fds:
            _lower(resource.RLIMIT_NOFILE, resources.max_fds, resources.max_fds)
        if resources.memory_bytes and self._cgroup is None:
            address_space = max(resources.memory_bytes, _LEAST_ADDRESS_SPACE)
            _lower(resource.RLIMIT_AS, address_space, address_space)

    def join_cgroup(self) -> None:
        if self._cgroup:
            self._cgroup.join()

    def reached(self) -> list[str]:
        return self._cgroup.limits_reached() if self._cgroup else []


def _lower(limit: int, soft: int, hard: int) -> None:
    """A lower hard limit that wt inherited stays: it cannot be raised, and it already holds the policy's."""
    inherited = resource.getrlimit(limit)[1]
    if inherited != resource.RLIM_INFINITY:
        soft, hard = min(soft, inherited), min(hard, inherited)
    resource.setrlimit(limit, (soft, hard))
