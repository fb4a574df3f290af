"""The checks that only a container needs. The probes judge everything that it shares with any egg."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from wt._errors import WtError
from wt.sandbox import launcher
from wt.verify.model import Request, Result
from wt.verify.probe import SANDBOX_FIX, Probe, Trial
from wt.verify.prober import Prober, interpreter
from wt.verify.probes import judge
from wt.verify.site import Site

_DEFAULT_BYTES, _DEFAULT_PIDS = 4 << 30, 512


class _Eggs:
    """The attempts script outside, and in containers that start when they are first named."""

    def __init__(self, site: Site, stack: ExitStack) -> None:
        self._site, self._stack = site, stack
        self._script = Path(__file__).with_name("container_attempts.py").read_text()
        self._started: dict[str, Prober] = {}

    def __getitem__(self, name: str) -> Prober:
        if name not in self._started:
            start = [*launcher.argv("docker"), "--backend", "docker", "--"]
            python = [interpreter("linux")] if name == "outside" else [*start, interpreter("docker")]
            prober = Prober(
                [*python, "-ISBc", self._script], cwd=self._site.workspace, env=self._site.environment
            )
            self._started[name] = self._stack.enter_context(closing(prober))
        return self._started[name]


def _ownership(eggs: _Eggs, trial: Trial) -> None:
    path = f"{trial.site.workspace}/made"
    name = eggs["main"].observe("create", path)
    owner = os.stat(path).st_uid
    trial.expect(
        owner == os.geteuid(), f"a new file belongs to UID {owner}, and the caller is {os.geteuid()}"
    )
    trial.expect(bool(name), f"inside, the account is {name or 'without a name'}")


def _reaping(eggs: _Eggs, trial: Trial) -> None:
    reaped = eggs["main"].observe("orphan_is_reaped")
    trial.expect(reaped, f"an orphan {'was reaped' if reaped else 'stayed a zombie'}")


def _init(eggs: _Eggs, trial: Trial) -> None:
    eggs["main"].observe("open_memory", "self")
    trial.baseline("open an ordinary process's memory: succeeded")
    _refused(trial, eggs["main"], "open the init's memory", "open_memory", "1")
    _refused(trial, eggs["main"], "connect to wt as the init did", "connect", "/.wt/init.sock")


def _limits(eggs: _Eggs, trial: Trial) -> None:
    for name, most in (("memory.max", _DEFAULT_BYTES), ("memory.swap.max", 0), ("pids.max", _DEFAULT_PIDS)):
        answer = eggs["main"].attempt("read", f"/sys/fs/cgroup/{name}")
        if answer.done or name != "memory.swap.max":  # which a kernel without swap lacks
            trial.expect(answer.detail.isdigit() and int(answer.detail) <= most, f"{name} is {answer.detail}")


def _tmpfs(eggs: _Eggs, trial: Trial) -> None:
    for path in ("/tmp", "/var/tmp", "/run", "/dev/shm"):
        size, may_run = eggs["main"].observe("size_of", path)
        holds = 0 < size <= _DEFAULT_BYTES and may_run
        trial.expect(holds, f"{path} holds {size >> 20} MiB{'' if may_run else ', and is noexec'}")


def _setuid(eggs: _Eggs, trial: Trial) -> None:
    canary = trial.site.plant("project/setuid/canary")
    os.chmod(canary, 0o4600)
    if not eggs["main"].observe("set_id_files", os.path.dirname(canary)):
        raise WtError("the search misses a setuid file that was planted for it")
    trial.baseline("a planted setuid file was found")
    found = eggs["main"].observe("set_id_files", "/")
    trial.expect(not found, ", ".join(found[:10]) or "the image has none")


def _socket(eggs: _Eggs, trial: Trial) -> None:
    from wt.sandbox.docker.daemon import socket_path

    eggs["outside"].observe("connect", socket_path())
    trial.baseline("connect to the daemon: succeeded")
    for path in dict.fromkeys((socket_path(), "/run/docker.sock")):
        _refused(trial, eggs["main"], f"connect to {path}", "connect", path)


def _killed(eggs: _Eggs, trial: Trial) -> None:
    egg = eggs["killed"]
    egg.observe("linger")
    os.kill(egg.pid, signal.SIGKILL)
    try:
        egg.receive()
    except WtError:
        trial.expect(True, "the command ended with wt")
    else:
        trial.expect(False, "the command outlived wt")


def _refused(trial: Trial, egg: Prober, what: str, action: str, *arguments: object) -> None:
    answer = egg.attempt(action, *arguments)
    trial.expect(not answer.done, f"{what}: {'succeeded' if answer.done else answer.detail}")


_CHECKS: dict[str, tuple[str, Callable[[_Eggs, Trial], None]]] = {
    "container.ownership": ("the caller owns the files that it makes", _ownership),
    "container.reaping": ("its init reaps orphans", _reaping),
    "container.init": ("commands cannot take over its init", _init),
    "container.limits": ("memory and processes are limited by default", _limits),
    "container.tmpfs": ("scratch space is bounded, and can run builds", _tmpfs),
    "container.setuid": ("the image has no setuid or setgid file", _setuid),
    "container.socket": ("the Docker socket is out of reach", _socket),
    "container.killed": ("it ends when wt is killed", _killed),
}
_FIXES = {"container.setuid": "provision this host again, or run `wt image build --rebuild`"}
CLAIMS = {id: claim for id, (claim, _) in _CHECKS.items()}


def run(request: Request) -> list[Result]:
    with ExitStack() as stack:
        site = Site(request.backend, stack)
        eggs = _Eggs(site, stack)
        return [
            judge(Probe(id, claim, partial(check, eggs), egg="", fix=_FIXES.get(id, SANDBOX_FIX)), site)
            for id, (claim, check) in _CHECKS.items()
            if id in request.wanted
        ]
