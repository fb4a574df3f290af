"""`wt.run`: an egg for Python callers.

The egg is started by a separate process. Making namespaces means forking without exec, which is not safe
beside the caller's threads, and which AppArmor allows only to the launcher.
"""

from __future__ import annotations

import marshal
import os
import subprocess
from collections.abc import Sequence
from typing import Any, Literal

from wt import _errors
from wt.sandbox import launcher

_Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def run(
    args: _Path | Sequence[_Path],
    *,
    config: _Path | None = None,
    backend: Literal["linux", "docker"] | None = None,
    agent: str | None = None,
    shell: bool = False,
    check: bool = False,
    **options: Any,
) -> subprocess.CompletedProcess[Any]:
    """Run a command in an egg, as `subprocess.run` would run it outside. Safe to call from threads.

    `cwd` is the workspace. `env` stands for the host's environment, so the policy still filters it.
    `config`, `backend` and `agent` are the flags of `wt egg exec`, and the status is also that command's.
    Raises PolicyError or EnforcementError if the command was never started.
    """
    for name in ("executable", "pass_fds"):
        if options.pop(name, None):
            raise TypeError(f"wt.run() does not take {name!r}")
    if backend not in (None, "linux", "docker"):
        raise ValueError(f"backend must be 'linux' or 'docker', not {backend!r}")
    words = [args] if isinstance(args, str | bytes | os.PathLike) else list(args)
    if not words:
        raise ValueError("wt.run() needs a command")
    command = ["/bin/sh", "-c", *words] if shell else words
    # The caller's relative path would otherwise be read from `cwd`, where a project could supply it.
    flags = {
        "--config": config and os.path.abspath(os.fsdecode(config)),
        "--backend": backend,
        "--agent": agent,
    }

    with open(os.memfd_create("wt-error"), "rb") as errors:
        argv = [*launcher.argv(backend), "--error-fd", str(errors.fileno())]
        argv += [word for flag, value in flags.items() if value for word in (flag, value)]
        try:
            result = subprocess.run([*argv, "--", *command], pass_fds=[errors.fileno()], **options)
        except subprocess.TimeoutExpired as expired:
            expired.cmd = args
            raise
        errors.seek(0)
        if report := errors.read():
            kind, cause, fix = marshal.loads(report)
            raise getattr(_errors, kind, _errors.WtError)(cause, fix)
    result.args = args
    if check:
        result.check_returncode()
    return result
