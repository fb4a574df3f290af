"""The process that stays outside an egg: passes signals in, serves its listeners, and waits for it."""

from __future__ import annotations

import os
import select
import time

from wt._errors import EnforcementError, WtError
from wt.sandbox import execute
from wt.sandbox.linux.signals import FOR_THE_COMMAND, FOR_THE_GROUP, SignalPipe, signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.sandbox.linux.channel import Channel
    from wt.sandbox.linux.launch import Launch
    from wt.sandbox.session import Session

FORWARDED = (*FOR_THE_GROUP, *FOR_THE_COMMAND)
# A command that ends sooner pays for no thread: the errands see what it did when they finish.
_SECONDS_BEFORE_ROUNDS = 0.1


class Supervisor:
    def __init__(self, launch: Launch, session: Session, channel: Channel) -> None:
        self._launch = launch
        self._session = session
        self._channel = channel
        self._terminal = launch.terminal
        self._egg_has_terminal = launch.in_foreground
        self._asked_to_stop = False
        self._failure: WtError | None = None
        self._poller = select.poll()
        # Listeners that nobody has connected to yet. Most eggs never use the proxy, nor pay for loading it.
        self._unused: dict[int, int] = {}

    def wait(self, init_pid: int) -> int:
        signals = SignalPipe(FORWARDED)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._launch.signal_mask)
        self._poller.register(signals.fd, select.POLLIN)
        self._poller.register(self._channel.fd, select.POLLIN)
        try:
            if self._is_running_after(_SECONDS_BEFORE_ROUNDS, signals):
                self._session.begin_rounds(lambda path: self._channel.send("hide", path), self._end)
                while self._handle(dict(self._poller.poll()), signals):
                    pass
        finally:
            self._channel.close()
            status = execute.shell_status(os.waitpid(init_pid, 0)[1])
            # A program that ignores SIGTTOU can take the terminal without asking.
            self._egg_has_terminal |= self._launch.had_terminal and self._terminal.is_abandoned()
            self._take_terminal_back()
        if self._failure:
            raise self._failure
        return status

    def _is_running_after(self, seconds: float, signals: SignalPipe) -> bool:
        deadline = time.monotonic() + seconds
        while (remaining := deadline - time.monotonic()) > 0:
            if not self._handle(dict(self._poller.poll(remaining * 1000)), signals):
                return False
        return True

    def _end(self, reason: WtError) -> None:
        self._failure = reason
        self._channel.send(signal.SIGKILL, False)

    def _handle(self, ready: dict[int, int], signals: SignalPipe) -> bool:
        """False once the egg has ended."""
        for descriptor in ready.keys() & self._unused.keys():
            self._poller.unregister(descriptor)
            self._session.serve(self._unused.pop(descriptor), descriptor)
        if signals.fd in ready:
            for number in signals.take():
                self._asked_to_stop |= number == signal.SIGTSTP
                self._channel.send(number, False)
        if self._channel.fd not in ready:
            return True
        match self._channel.receive():
            case ("listener", port, descriptor):
                self._unused[descriptor] = port
                self._poller.register(descriptor, select.POLLIN)
            case ("stopped", number):
                self._follow_stop(number)
            case ("note", text):
                self._session.notes.append(text)
            case ("failed", cause, fix):
                self._failure = EnforcementError(cause, fix)
            case _:
                return False
        return True

    def _follow_stop(self, number: int) -> None:
        """Make a stopped command look like a stopped job, unless all it lacks is the terminal."""
        if not self._terminal.exists() and not self._asked_to_stop:
            return
        self._asked_to_stop = False
        wants_terminal = number in (signal.SIGTTIN, signal.SIGTTOU)
        if not (wants_terminal and self._terminal.is_ours()):
            # Had the terminal still been ours, Ctrl-Z would have stopped our whole process group.
            whole_job = self._egg_has_terminal and number == signal.SIGTSTP
            self._take_terminal_back()
            _stop(0 if whole_job else os.getpid(), number if wants_terminal else signal.SIGTSTP)
            if wants_terminal and not self._terminal.is_ours():
                time.sleep(0.2)  # an orphaned job cannot stop, and must not spin
        self._egg_has_terminal = self._terminal.is_ours() and (
            wants_terminal or self._terminal.is_ours_alone()
        )
        self._channel.send(signal.SIGCONT, self._egg_has_terminal)

    def _take_terminal_back(self) -> None:
        if self._egg_has_terminal:
            self._terminal.give_to(os.getpgrp())
            self._egg_has_terminal = False


def _stop(target: int, number: int) -> None:
    """Returns when the job is continued."""
    handler = signal.signal(number, signal.SIG_DFL)
    os.kill(target, number)
    signal.signal(number, handler)
