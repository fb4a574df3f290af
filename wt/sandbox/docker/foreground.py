"""`wt egg exec --backend docker`: one command in a container, with the caller's streams and signals."""

from __future__ import annotations

import contextlib
import errno
import os
import select
import signal
from typing import TYPE_CHECKING

from wt._errors import EnforcementError
from wt._text import tell
from wt.policy.model import Policy
from wt.sandbox.docker.box import Box
from wt.sandbox.docker.process import NotStartedError, Process
from wt.sandbox.linux.signals import FOR_THE_COMMAND, FOR_THE_GROUP, SignalPipe
from wt.sandbox.session import Session

if TYPE_CHECKING:
    from wt.sandbox.docker.terminal import Relay


def run(policy: Policy, command: list[str], session: Session) -> int:
    with Box(policy, session) as box, contextlib.ExitStack() as stack:
        relay = None
        if any(map(os.isatty, range(3))):
            from wt.sandbox.docker.terminal import Relay

            relay = stack.enter_context(Relay(*box.open_terminal()))
        # What the caller ignores, as under nohup, is not passed on.
        forwarded = [n for n in (*FOR_THE_GROUP, *FOR_THE_COMMAND) if signal.getsignal(n) != signal.SIG_IGN]
        signals = SignalPipe(forwarded)
        try:
            if relay:
                process = box.start(command, relay.streams, terminal=relay.controlling)
            else:
                process = box.start(command, [0, 1, 2])
        except NotStartedError as error:
            stack.close()
            return _explain(error, command[0], box.resolve(""))
        returncode = _attend(process, signals, relay)
        if process.ran_out_of_memory:
            session.notes.append("a process was killed for going over resources.memory")
    return returncode if returncode >= 0 else 128 - returncode


def _attend(process: Process, signals: SignalPipe, relay: Relay | None) -> int:
    with process.watch() as ended:
        while (returncode := process.poll()) is None:
            poller = select.poll()
            interests = {ended: select.POLLIN, signals.fd: select.POLLIN}
            for descriptor, events in (interests | (relay.interests() if relay else {})).items():
                poller.register(descriptor, events)
            ready = dict(poller.poll())
            if relay:
                relay.pump(ready)
            for number in signals.take():
                _forward(number, process, relay)
    return returncode


def _forward(number: int, process: Process, relay: Relay | None) -> None:
    if number == signal.SIGWINCH and relay:
        relay.resize()
    elif number == signal.SIGTSTP:
        # The command's group has no shell in its session, so the kernel would drop a SIGTSTP.
        process.signal(signal.SIGSTOP, whole_group=True)
        if relay:
            relay.give_keys_back()
        os.kill(os.getpid(), signal.SIGSTOP)
        if relay:
            relay.take_keys()
        process.signal(signal.SIGCONT, whole_group=True)
    else:
        process.signal(number, whole_group=number in FOR_THE_GROUP)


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
