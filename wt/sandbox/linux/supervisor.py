"""The process that stays outside an egg: passes signals in, serves its listeners, and waits for it."""

from __future__ import annotations

import os
import select
import time

from wt._errors import EnforcementError, WtError
from wt.sandbox import execute
from wt.sandbox.console import give_terminal
from wt.sandbox.signals import FOR_THE_COMMAND, FOR_THE_GROUP, SignalPipe, signal, stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.sandbox.linux.channel import Channel
    from wt.sandbox.linux.launch import Launch
    from wt.sandbox.relay import Relay
    from wt.sandbox.session import Session

FORWARDED = (*FOR_THE_GROUP, *FOR_THE_COMMAND)
# A command that ends sooner pays for no thread: the errands see what it did when they finish.
_SECONDS_BEFORE_ROUNDS = 0.1


class Supervisor:
    def __init__(self, launch: Launch, session: Session, channel: Channel, relay: Relay | None) -> None:
        self._launch = launch
        self._session = session
        self._channel = channel
        self._relay = relay
        self._signals = SignalPipe((*FORWARDED, signal.SIGCONT) if relay else FORWARDED)
        self._asked_to_stop = False
        self._limits_reached: set[str] = set()
        self._returncode: int | None = None
        self._failure: WtError | None = None
        # Listeners that nobody has connected to yet. Most eggs never use the proxy, nor pay for loading it.
        self._unused: dict[int, int] = {}

    def wait(self, init_pid: int) -> int:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._launch.signal_mask)
        try:
            if self._is_running_after(_SECONDS_BEFORE_ROUNDS):
                self._session.begin_rounds(lambda path: self._channel.send("hide", path), self._end)
                while self._handle(self._poll(None)):
                    pass
        finally:
            self._channel.close()
            if self._relay:
                self._relay.ended(self._returncode)
            status = execute.shell_status(os.waitpid(init_pid, 0)[1])
            if self._relay:
                self._relay.close()
            elif self._launch.terminal:
                give_terminal(self._launch.terminal.fd, os.getpgrp())
        self._session.notes += self._launch.limits.explain(self._limits_reached, status)
        if self._failure:
            raise self._failure
        return status

    def _is_running_after(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while (remaining := deadline - time.monotonic()) > 0:
            if not self._handle(self._poll(remaining)):
                return False
        return True

    def _end(self, reason: WtError) -> None:
        self._failure = reason
        self._channel.send("signal", signal.SIGKILL)

    def _poll(self, seconds: float | None) -> dict[int, int]:
        descriptors = (self._signals.fd, self._channel.fd, *self._unused)
        if self._relay:
            return self._relay.wait(descriptors, seconds)
        poller = select.poll()
        for descriptor in descriptors:
            poller.register(descriptor, select.POLLIN)
        return dict(poller.poll(seconds and seconds * 1000))

    def _handle(self, ready: dict[int, int]) -> bool:
        """False once the command has ended."""
        for descriptor in ready.keys() & self._unused.keys():
            self._session.serve(self._unused.pop(descriptor), descriptor)
        for number in self._signals.take():
            self._asked_to_stop |= number == signal.SIGTSTP
            if not (self._relay and self._relay.takes(number)):
                self._channel.send("signal", number)
        if self._channel.fd not in ready:
            return True
        match self._channel.receive():
            case ("listener", port, descriptor):
                self._unused[descriptor] = port
            case ("stopped",):
                self._follow_stop()
            case ("reached", limit):
                self._limits_reached.add(limit)
            case ("note", text):
                self._session.notes.append(text)
            case ("failed", cause, fix):
                self._failure = EnforcementError(cause, fix)
            case ("ended", returncode):
                self._returncode = returncode
                return False
            case _:
                return False
        return True

    def _follow_stop(self) -> None:
        """Make a stopped command look like a stopped job. On a wing's terminal, nobody could continue it."""
        if self._relay:
            self._relay.suspend()
        elif self._asked_to_stop:
            stop(os.getpid())
        elif not self._launch.terminal:
            return
        self._asked_to_stop = False
        self._channel.send("signal", signal.SIGCONT)
