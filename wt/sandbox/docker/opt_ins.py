"""Says when the host stands in the way of an opt-in. The policy has already warned of its risks."""

from __future__ import annotations

import os

from wt.policy.model import Policy
from wt.sandbox.docker.settings import Account


def obstacles(policy: Policy, account: Account) -> list[str]:
    docker, found = policy.docker, []
    if docker.io_uring:
        found += io_uring_obstacles({os.getegid(), *os.getgroups()}, "/proc/sys/kernel")
    if docker.capabilities and account.uid != 0:
        found.append("+caps: Docker gives added capabilities only to root\nfix: add --root, or remove them")
    if docker.root and "DAC_OVERRIDE" not in docker.capabilities and account.is_foreign:
        found.append(
            "+root: without capabilities, root cannot write files that you own\n"
            "fix: leave out --root; or add the capability DAC_OVERRIDE, and root will own what it creates"
        )
    return found


def io_uring_obstacles(groups: set[int], sysctls: str) -> list[str]:
    mode = _read(f"{sysctls}/io_uring_disabled", 0)
    if mode == 0 or (mode == 1 and _read(f"{sysctls}/io_uring_group", -1) in groups):
        return []
    whom = "to this account, which is not in kernel.io_uring_group" if mode == 1 else "to everyone"
    return [
        f"+iouring: the host's sysctl kernel.io_uring_disabled is {mode}, which forbids io_uring {whom}\n"
        "fix: provision the host with wt_io_uring_mode set to `group` or `allowed`"
    ]


def _read(path: str, when_absent: int) -> int:
    try:
        with open(path, "rb") as file:
            return int(file.read())
    except FileNotFoundError:
        return when_absent
