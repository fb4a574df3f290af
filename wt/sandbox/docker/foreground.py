"""`wt egg exec --backend docker`: one command in a container, with the caller's streams and signals."""

from __future__ import annotations

import errno
import os
import select
import signal

from wt._errors import EnforcementError
from wt._text import tell
from wt.policy.model import Policy
from wt.sandbox import execute
from wt.sandbox.console import Console
from wt.sandbox.docker.box import Box
from wt.sandbox.docker.process import NotStartedError, Process
from wt.sandbox.session import Session
from wt.sandbox.signals import FOR_THE_COMMAND, FOR_THE_GROUP, FOR_THE_RELAY, SignalPipe
from wt.sandbox.suspension import egg_frozen


def run(policy: Policy, command: list[str], session: Session, console: Console | None) -> int:
    with Box(policy, session) as box:
        # What the caller ignores, as under nohup, is not passed on.
        forwarded = [n for n in (*FOR_THE_GROUP, *FOR_THE_COMMAND) if signal.getsignal(n) != signal.SIG_IGN]
        try:
            if console:
                process = _run_on_terminal(
                    box, session, command, SignalPipe([*forwarded, *FOR_THE_RELAY]), console
                )
            else:
                process = _run_plainly(box, session, command, SignalPipe(forwarded))
        except NotStartedError as error:
            return _explain(error, command[0], box.resolve(""))
        if process.ran_out_of_memory:
            limit = f"resources.memory ({policy.resources.memory_bytes >> 20} MiB)"
            session.notes.append(f"a process was killed for going over {limit}\nfix: raise it in egg.yaml")
    assert process.returncode is not None
    return execute.status_of(process.returncode)


def _run_plainly(box: Box, session: Session, command: list[str], signals: SignalPipe) -> Process:
    process = box.start(command, [0, 1, 2])
    with process.watch() as ended:
        poller = select.poll()
        for descriptor in (ended, signals.fd):
            poller.register(descriptor, select.POLLIN)
        while process.poll() is None:
            poller.poll()
            for number in signals.take():
                if number == signal.SIGTSTP:
                    with egg_frozen(box.freeze, session, None):
                        os.kill(os.getpid(), signal.SIGSTOP)
                    process.signal(signal.SIGCONT, whole_group=True)
                else:
                    process.signal(number, whole_group=number in FOR_THE_GROUP)
    return process


def _run_on_terminal(
    box: Box, session: Session, command: list[str], signals: SignalPipe, console: Console
) -> Process:
    from wt.sandbox.relay import Relay

    master, slave, stops = box.open_terminal()
    relay = Relay(console, master)

    def forward_signals() -> None:
        for number in filter(None, map(relay.translate, signals.take())):
            process.signal(number, whole_group=number in FOR_THE_GROUP)

    try:
        process = box.start(command, [slave if number in console.streams else number for number in range(3)])
        with process.watch() as ended:
            while process.poll() is None:
                ready = relay.wait((ended, signals.fd, stops))
                forward_signals()
                if stops in ready and os.read(stops, 1 << 16):
                    with egg_frozen(box.freeze, session, relay):
                        forward_signals()
                        relay.suspend()
                    process.signal(signal.SIGCONT, whole_group=True)
        relay.ended(process.returncode)
    finally:
        relay.close()
    return process


def _explain(error: NotStartedError, name: str, work_dir: str) -> int:
    reason = os.strerror(error.errno)
    if error.step == "chdir":
        raise EnforcementError(f"cannot enter {work_dir} in the container: {reason}", "check the policy's fs")
    if error.step != "exec":
        raise EnforcementError(
            f"cannot start {name} in the container: {reason}", "check the policy's resources"
        )
    is_missing = error.errno in (errno.ENOENT, errno.ENOTDIR)
    tell(f"{name}: command not found in the container" if is_missing else f"{name}: {reason}")
    return 127 if is_missing else 126
