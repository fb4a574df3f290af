"""Finds, starts and stops the wing of a state directory, or its roost, from outside it."""

from __future__ import annotations

import fcntl
import json
import os
import select
import signal
import struct
import subprocess
from collections.abc import Mapping
from typing import Any

from wt._errors import WtError
from wt.sandbox import launcher

PID_FILE = "wing.pid"
LOG = "wing.log"
_FLOCK = struct.Struct("hhqqi4x")
_SECONDS_TO_STOP = 30


def running(state_dir: str, pid_file: str = PID_FILE) -> int | None:
    """The kernel says who holds the lock, so a stale file or a reused pid misleads nobody."""
    try:
        with open(os.path.join(state_dir, pid_file), "rb") as file:
            held = fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
    except FileNotFoundError:
        return None
    kind, *_, pid = _FLOCK.unpack(held)
    return None if kind == fcntl.F_UNLCK else int(pid)


def start(
    state_dir: str,
    flags: Mapping[str, Any],
    module: str = "wt.wing.daemon",
    what: str = "wing",
    *,
    environ: Mapping[str, str] = os.environ,
    umask: int = -1,
) -> int:
    """Returns its pid once it serves."""
    daemon = subprocess.Popen(
        [*launcher.python_argv(module, "main"), json.dumps(flags)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd="/",
        env={**environ, "WINGTHING_DIR": state_dir},
        start_new_session=True,
        umask=umask,
    )
    assert daemon.stdout
    with daemon.stdout as report:
        said = report.read().decode(errors="replace")
    if not said.endswith("ready\n"):
        daemon.wait()
        raise WtError(said.strip() or f"the {what} ended as it started")
    return daemon.pid


def stop(state_dir: str, pid_file: str = PID_FILE, what: str = "wing") -> None:
    pid = running(state_dir, pid_file)
    if not pid:
        raise WtError(f"no {what} is running for {state_dir}")
    with open(os.pidfd_open(pid), "rb", buffering=0) as process:
        if running(state_dir, pid_file) == pid:
            signal.pidfd_send_signal(process.fileno(), signal.SIGTERM)
            if not select.select([process], [], [], _SECONDS_TO_STOP)[0]:
                signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
                select.select([process], [], [], _SECONDS_TO_STOP)
