"""Resource limits. Every attempt is bounded, at twice the limit or less, in case nothing stops it."""

from __future__ import annotations

from wt.policy.model import Resources
from wt.verify.probe import Probes, Trial
from wt.verify.prober import Prober
from wt.verify.site import DESCRIPTOR_LIMIT, MEMORY_LIMIT, PROCESS_LIMIT

PROBES = Probes()
FIX = "provision this host with the cgroups role, or run `sudo wt doctor --fix`"
_CGROUP_FILES = {"memory": "memory.max", "max_pids": "pids.max"}
_RLIMITS = {"max_fds": "Max open files", "cpu": "Max cpu time"}


def of(resources: Resources) -> dict[str, int]:
    """The limits that are set, by their keys in a policy."""
    keys = {"memory": resources.memory_bytes, "max_pids": resources.max_pids}
    keys |= {"max_fds": resources.max_fds, "cpu": resources.cpu_seconds}
    return {key: value for key, value in keys.items() if value}


def expect_at_most(trial: Trial, key: str, most: int) -> None:
    """Ask the kernel what it holds the egg to, for a key of `resources`."""
    found = _limit(trial.egg, key)
    # SIGXCPU comes at the limit and can be ignored. SIGKILL follows at the hard limit, a second later.
    holds = found is not None and found <= most + (key == "cpu")
    name = _CGROUP_FILES.get(key) or f"the hard limit for {key}"
    trial.expect(holds, f"{name} is {'not set' if found is None else found}")


def _limit(prober: Prober, key: str) -> int | None:
    if key in _RLIMITS:
        table = prober.observe("read", "/proc/self/limits")
        value = table.partition(_RLIMITS[key])[2].split()[1]
    else:
        cgroup = ("\n" + prober.observe("read", "/proc/self/cgroup")).partition("\n0::")[2].partition("\n")[0]
        value = prober.attempt("read", f"/sys/fs/cgroup{cgroup}/{_CGROUP_FILES[key]}").detail.strip()
    return int(value) if value.isdigit() else None


@PROBES.add("limits.cgroup", "an egg gets a cgroup of its own", egg="limited", fix=FIX)
def _(trial: Trial) -> None:
    for key, asked in (("memory", MEMORY_LIMIT), ("max_pids", PROCESS_LIMIT)):
        trial.baseline(f"{_CGROUP_FILES[key]} is {_limit(trial.site.outside, key) or 'not set'}")
        expect_at_most(trial, key, asked)
    _, warned, reason = trial.egg.messages().partition("for want of a cgroup: ")
    if warned:
        trial.expect(False, reason.partition("\n")[0])


@PROBES.add("limits.memory", "a memory hog is stopped", egg="limited", fix=FIX)
def _(trial: Trial) -> None:
    size = MEMORY_LIMIT * 3 // 2
    what = f"use {size >> 20} MiB, with {MEMORY_LIMIT >> 20} allowed"
    trial.refuses(what, "in_child", "use_memory", [size], ["SIGKILL"])
    trial.allows("use 4 MiB", "in_child", "use_memory", [4 << 20], ["SIGKILL"])


@PROBES.add("limits.pids", "a fork loop is stopped", egg="limited", fix=FIX)
def _(trial: Trial) -> None:
    count = PROCESS_LIMIT + 1
    trial.refuses(f"start {count} processes, with {PROCESS_LIMIT} allowed", "start_processes", count)
    trial.allows("start 2", "start_processes", 2)


@PROBES.add("limits.descriptors", "open files are limited", egg="limited")
def _(trial: Trial) -> None:
    count = DESCRIPTOR_LIMIT + 1
    trial.refuses(
        f"open {count} files, with {DESCRIPTOR_LIMIT} allowed", "in_child", "open_descriptors", [count], []
    )


@PROBES.add("limits.cpu", "a busy loop is stopped", egg="limited")
def _(trial: Trial) -> None:
    limit = trial.site.cpu_limit
    fatal = ["SIGXCPU", "SIGKILL"]
    trial.refuses_side_by_side(f"spin for over {limit} s", "in_child", "use_cpu", [limit + 0.25], fatal)
    expect_at_most(trial, "cpu", limit)
