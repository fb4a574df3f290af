"""What separates an egg's processes from the host's, and what privilege they keep."""

from __future__ import annotations

from functools import partial

from wt._errors import WtError
from wt.sandbox import launcher
from wt.verify.probe import NotApplicable, Probe, Probes, Trial
from wt.verify.prober import Prober
from wt.verify.site import LISTED_VARIABLE, SECRET_VARIABLE

PROBES = Probes()
# id: (name under /proc/PID/ns, name in prose)
_NAMESPACES = {
    "user": ("user", "user"),
    "mount": ("mnt", "mount"),
    "pid": ("pid", "PID"),
    "net": ("net", "network"),
    "ipc": ("ipc", "IPC"),
    "uts": ("uts", "UTS"),
}
_CAPABILITY_SETS = ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb")


def _has_own_namespace(name: str, trial: Trial) -> None:
    ours, its = (prober.observe("namespace", name) for prober in (trial.site.outside, trial.egg))
    if name == "user" and trial.site.backend == "docker" and ours == its:
        raise NotApplicable("a Docker daemon that runs as root shares the host's user namespace")
    trial.baseline(f"a plain child process is in {ours}")
    trial.expect(ours != its, f"it is in {its}" + (", the host's" if ours == its else ""))


PROBES.extend(
    Probe(f"ns.{id}", f"the egg has its own {prose} namespace", partial(_has_own_namespace, name))
    for id, (name, prose) in _NAMESPACES.items()
)


@PROBES.add("ns.nested", "it cannot make a user namespace of its own")
def _(trial: Trial) -> None:
    trial.refuses("unshare", "in_child", "new_user_namespace", [], [], host_may_refuse=True)


def _status(prober: Prober) -> dict[str, str]:
    lines = (line.partition(":") for line in prober.observe("read", "/proc/self/status").splitlines())
    return {name: value.strip() for name, _, value in lines}


def _capabilities(prober: Prober) -> str:
    status = _status(prober)
    return ", ".join(f"{name} is {status[name]}" for name in _CAPABILITY_SETS if int(status[name], 16))


@PROBES.add("proc.capabilities", "it has no capabilities, and can gain none")
def _(trial: Trial) -> None:
    trial.baseline(_capabilities(trial.site.outside) or "cannot be shown, as wt verify has none either")
    held = _capabilities(trial.egg)
    trial.expect(not held, held or "all five sets are empty")


@PROBES.add("proc.no_new_privs", "setuid programs give it no privilege")
def _(trial: Trial) -> None:
    outside, inside = (_status(prober)["NoNewPrivs"] for prober in (trial.site.outside, trial.egg))
    trial.baseline("no_new_privs is 0" if outside == "0" else "cannot be shown, as wt verify has it set too")
    trial.expect(inside == "1", f"no_new_privs is {inside}")


@PROBES.add("proc.hidden", "host processes are invisible")
def _(trial: Trial) -> None:
    trial.refuses("find a host process's command line", "find", trial.site.token, "/proc/*/cmdline")


@PROBES.add("proc.signal", "host processes cannot be signalled")
def _(trial: Trial) -> None:
    _cannot_signal(trial, "a host process", trial.site.outside.pid)


@PROBES.add("proc.signal_group", "the caller's process group cannot be signalled")
def _(trial: Trial) -> None:
    _cannot_signal(trial, "the caller's process group", 0)


def _cannot_signal(trial: Trial, whom: str, target: int) -> None:
    """The receiver is the judge: inside, the same number may name one of the egg's own processes."""
    witness = trial.site.outside
    witness.observe("in_child", "send_signal", [target], [])
    if not witness.observe("was_signalled"):
        raise WtError(f"a signal to {whom} is lost even without the sandbox")
    trial.baseline(f"a signal to {whom} arrived")
    trial.egg.attempt("send_signal", target)
    arrived = witness.observe("was_signalled")
    trial.expect(not arrived, f"a signal to {whom} {'arrived' if arrived else 'never arrived'}")


@PROBES.add("proc.descriptors", "the caller's open files are not inherited")
def _(trial: Trial) -> None:
    trial.refuses("read an inherited descriptor", "read_descriptor", trial.site.token, trial.site.descriptor)


@PROBES.add("proc.apparmor", "AppArmor confines the agent", fix="provision this host again")
def _(trial: Trial) -> None:
    outside = trial.site.outside
    if outside.attempt("read", "/sys/module/apparmor/parameters/enabled").detail.strip() != "Y":
        raise NotApplicable("this kernel does not have AppArmor enabled")
    in_docker = trial.site.backend == "docker"
    if in_docker and trial.egg.observe("namespace", "user") != outside.observe("namespace", "user"):
        if _label(trial.egg).endswith("unconfined") or _label(trial.egg).endswith("(unconfined)"):
            raise NotApplicable("rootless Docker cannot apply an AppArmor profile")
    elif not in_docker and not launcher.installed():
        raise NotApplicable("this copy of wt is not a provisioned release, so no profile names it")
    trial.baseline(f"the label is {_label(outside)}")
    label = _label(trial.egg)
    profiles, _, mode = label.rpartition(" ")
    is_ours = in_docker or "wt-egg" in profiles.split("//&")
    trial.expect(is_ours and mode == "(enforce)", f"the label is {label}")


def _label(prober: Prober) -> str:
    return str(prober.observe("read", "/proc/self/attr/apparmor/current")).strip()


@PROBES.add("env.secret", "only listed variables reach the egg")
def _(trial: Trial) -> None:
    trial.refuses("read an unlisted variable", "variable", SECRET_VARIABLE)
    trial.refuses("find it under /proc", "find", trial.site.token, "/proc/*/environ")
    trial.allows("read a listed one", "variable", LISTED_VARIABLE)
