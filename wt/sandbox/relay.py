"""Relays between the caller's terminal and the egg's own.

A process that holds a terminal can always read it: it need only ignore SIGTTIN and take the foreground. So an
egg never holds the caller's. wt shows what the egg writes, less the escape sequences that `escapes` refuses,
and passes keys in only while wt's job is in the foreground. It does that in one of two ways.

By the line, at first. The caller's terminal keeps its modes, so it edits, echoes and sends Ctrl-C to the
whole job. A line stays there, for the shell or a pager, until the egg waits for one.

By the key, while the egg has changed its terminal's modes or does job control. The caller's terminal is raw.
"""

from __future__ import annotations

import errno
import fcntl
import os
import select
import termios
import time

from wt.sandbox import readers
from wt.sandbox.escapes import Filter
from wt.sandbox.signals import IN_THE_BACKGROUND, signal, stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from wt.sandbox.console import Console

_CHUNK = 1 << 16
_TIOCGSID, _TIOCGPTPEER, _IUTF8 = 0x5429, 0x5441, 0o40000
# The parts of what tcgetattr returns.
_INPUT, _OUTPUT, _LOCAL, _CHARACTERS = 0, 1, 3, 6
_BY_THE_LINE = termios.ICANON | termios.ECHO | termios.ISIG
_ADDS_RETURNS = termios.OPOST | termios.ONLCR
_EDITS_INPUT = termios.BRKINT | termios.ISTRIP | termios.INLCR | termios.IGNCR | termios.ICRNL | termios.IXON
# No event tells of a change of modes, of a new reader, or of `fg` for a job that is running.
_SECONDS_BETWEEN_LOOKS = 0.1
# For a reader to take a line: the egg's, or another in wt's job.
_SECONDS_TO_READ = 0.005
# A program that only looks for input now and then is never seen to wait for it.
_SECONDS_OF_TYPE_AHEAD = 5.0
# The same, for a shell in the egg; and the most that is taken for typing rather than pasting.
_SECONDS_TO_EXIT, _MOST_TYPED = 0.25, 512


class Relay:
    def __init__(self, console: Console, master: int) -> None:
        self._console = console
        self._master = master
        os.set_blocking(master, False)
        self._slave = fcntl.ioctl(
            master, _TIOCGPTPEER, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK | os.O_CLOEXEC
        )
        self._first_modes = self._inherit_modes()
        self._filter = Filter()
        self._groups: set[int] = set()
        # The caller's modes, while keys are relayed one by one; and the ones that stand in for them.
        self._callers_modes: list[Any] | None = None
        self._raw_modes: list[Any] | None = None
        self._typed = self._last_key = self._echo = b""
        self._line_since: float | None = None
        self._next_line_at = 0.0
        self._got_sigint = False
        # SIGTSTP and SIGCONT, as they have reached wt since its last stop.
        self._job_signals: tuple[int, ...] = ()
        self._resize()

    def leave_to_parent(self) -> None:
        """In a forked child, whose copy of the master would keep the terminal from hanging up."""
        os.close(self._master)

    def fileno(self) -> int:
        """Readable when there is output. Showing it blocks for as long as the terminal is stalled."""
        return self._master

    def wait(self, descriptors: Iterable[int]) -> dict[int, int]:
        """One poll() for the caller's descriptors and ours. It may end early, with none of theirs ready."""
        poller = select.poll()
        for descriptor, events in (dict.fromkeys(descriptors, select.POLLIN) | self._interests()).items():
            poller.register(descriptor, events)
        seconds = self._seconds_until_next_look()
        ready = dict(poller.poll(seconds and seconds * 1000))
        if self._master >= 0:
            self._use_terminal(lambda: self._pump(ready))
        return ready

    def translate(self, number: int) -> int:
        """Learn of a signal for wt. Returns the one for the command, or 0."""
        if number in IN_THE_BACKGROUND:
            number = signal.SIGTSTP
        if number in (signal.SIGTSTP, signal.SIGCONT):
            self._job_signals = (*self._job_signals[-1:], number)
        if number == signal.SIGINT:
            self._got_sigint |= self._console.has_the_keys()
        elif number in (signal.SIGWINCH, signal.SIGCONT):
            self._raw_modes = None  # a shell has had the terminal meanwhile
            self._resize()
            return 0
        return number

    def leave(self) -> None:
        """Show what is left, and hand the terminal back as it was."""
        self._use_terminal(self._finish_showing)

    def suspend(self) -> None:
        """The command has stopped, so wt does, after `leave`. Returns when the job is continued."""
        # The rest of the job stops at once, so a quick `fg` can overtake the command's stop.
        if self._was_typed(termios.VSUSP) or self._job_signals != (signal.SIGTSTP, signal.SIGCONT):
            stop(0 if self._was_typed(termios.VSUSP) else os.getpid())
        self._last_key, self._job_signals = b"", ()

    def ended(self, returncode: int | None) -> None:
        """`returncode` is the command's: -N after signal N."""
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
            return
        # From here on, there is no command that could handle a Ctrl-C.
        signal.signal(signal.SIGINT, self._note_interrupt)
        if returncode == -signal.SIGINT and (self._got_sigint or self._was_typed(termios.VINTR)):
            self._console.was_interrupted = True
            if not self._got_sigint:
                self.leave()
                os.kill(0, signal.SIGINT)  # as the caller's terminal would have, had it not been raw

    def close(self) -> None:
        self.leave()
        self._hang_up()
        for number in IN_THE_BACKGROUND:
            signal.signal(number, signal.SIG_DFL)

    def _note_interrupt(self, *_signal: object) -> None:
        self._console.was_interrupted |= self._console.has_the_keys()

    def _was_typed(self, character: int) -> bool:
        """Only the user's own key signals wt's job. What the egg calls that key has no say."""
        return (
            bool(self._last_key.strip(b"\0")) and self._last_key == self._first_modes[_CHARACTERS][character]
        )

    def _inherit_modes(self) -> list[Any]:
        """In the background, the caller's modes are those of the shell's line editor."""
        if self._console.has_the_keys():
            modes = termios.tcgetattr(self._console.keyboard)
        else:
            modes = termios.tcgetattr(self._slave)
            modes[_INPUT] |= _IUTF8
        termios.tcsetattr(self._slave, termios.TCSANOW, modes)
        return termios.tcgetattr(self._slave)

    def _resize(self) -> None:
        try:
            size = fcntl.ioctl(self._console.screen, termios.TIOCGWINSZ, bytes(8))
            fcntl.ioctl(self._master, termios.TIOCSWINSZ, size)
        except (OSError, ValueError):
            pass  # hung up

    def _interests(self) -> dict[int, int]:
        """No more keys are read while the egg has not taken the last ones."""
        if self._master < 0:
            return {}
        interests = {
            self._console.screen: 0,
            self._master: select.POLLIN | (select.POLLOUT * bool(self._typed)),
        }
        if not self._typed and self._line_since is None and self._console.has_the_keys():
            interests[self._console.keyboard] = select.POLLIN
        return interests

    def _seconds_until_next_look(self) -> float | None:
        if self._line_since is not None:
            return min(max(time.monotonic() - self._line_since, _SECONDS_TO_READ), _SECONDS_BETWEEN_LOOKS)
        return None if self._raw_modes or self._master < 0 else _SECONDS_BETWEEN_LOOKS

    def _pump(self, ready: dict[int, int]) -> None:
        console = self._console
        if any(ready.get(end, 0) & select.POLLHUP for end in (console.screen, console.keyboard)):
            raise OSError("hung up")
        output = self._read_output() if self._master in ready else b""
        # Between reading a prompt and showing it, so that a password is never typed with the echo still on.
        self._follow_modes()
        self._show(output)
        if self._callers_modes:
            self._take_keys()
        else:
            self._offer_line()
        if self._typed:
            try:
                self._typed = self._typed[os.write(self._master, self._typed) :]
            except BlockingIOError:
                pass

    def _follow_modes(self) -> None:
        if not self._console.has_the_keys():
            self._callers_modes = self._raw_modes = None
            return
        modes = termios.tcgetattr(self._slave)
        is_plain = _has(modes[_LOCAL] & self._first_modes[_LOCAL], _BY_THE_LINE) or modes == self._first_modes
        if self._does_job_control() or not is_plain:
            self._make_raw(adds_returns=_has(modes[_OUTPUT], _ADDS_RETURNS))
        else:
            self._restore_modes()

    def _does_job_control(self) -> bool:
        """Then Ctrl-C and Ctrl-Z are for one of the egg's jobs, and not for a script around wt."""
        if len(self._groups) < 2 and (group := os.tcgetpgrp(self._master)):
            try:
                init = _ask(self._master, _TIOCGSID)
            except OSError:
                return False  # the egg has just ended
            self._groups |= {group} - {init}
        return len(self._groups) > 1

    def _make_raw(self, *, adds_returns: bool) -> None:
        keyboard = self._console.keyboard
        if self._callers_modes is None:
            self._callers_modes, self._line_since = termios.tcgetattr(keyboard), None
            self._resize()
        raw: list[Any] = [*self._callers_modes[:_CHARACTERS], list(self._callers_modes[_CHARACTERS])]
        raw[_INPUT] &= ~_EDITS_INPUT
        raw[_LOCAL] &= ~(_BY_THE_LINE | termios.ECHONL | termios.IEXTEN)
        raw[_CHARACTERS][termios.VMIN], raw[_CHARACTERS][termios.VTIME] = 1, 0
        if not adds_returns:
            raw[_OUTPUT] &= ~termios.OPOST
        if raw != self._raw_modes:
            termios.tcsetattr(keyboard, termios.TCSANOW, raw)
            self._raw_modes = raw

    def _restore_modes(self) -> None:
        if self._callers_modes and self._console.has_the_keys():
            termios.tcsetattr(self._console.keyboard, termios.TCSANOW, self._callers_modes)
        self._callers_modes = self._raw_modes = None

    def _take_keys(self) -> None:
        if self._typed:
            return
        if self._line_since is not None:
            waited = time.monotonic() - self._line_since
            if waited < _SECONDS_TO_READ or (waited < _SECONDS_TO_EXIT and not self._is_waiting()):
                return
            self._line_since = None
        if len(self._groups) > 1 and _ask(self._console.keyboard, termios.FIONREAD) < _MOST_TYPED:
            # A shell's line may be `exit`, and what follows it is then for the caller's shell.
            while self._line_since is None and (key := self._read_keyboard(1)):
                self._typed += key
                self._line_since = time.monotonic() if key in b"\r\n" else None
        else:
            self._typed = self._read_keyboard() or b""
        self._last_key = self._typed[-1:] or self._last_key

    def _offer_line(self) -> None:
        if self._typed or not self._console.has_the_keys() or not _is_readable(self._console.keyboard):
            self._line_since = None
            return
        now = time.monotonic()
        self._line_since = self._line_since or now
        if now < self._next_line_at or _is_readable(self._slave):
            return
        outer = termios.tcgetattr(self._console.keyboard)[_LOCAL]
        if not self._wants_line(now - self._line_since, outer) or (line := self._read_keyboard()) is None:
            return
        inner = termios.tcgetattr(self._slave)
        if outer & inner[_LOCAL] & termios.ECHO:
            self._echo += line.replace(b"\n", b"\r\n") if _has(inner[_OUTPUT], _ADDS_RETURNS) else line
        if outer & inner[_LOCAL] & termios.ICANON and not line.endswith(b"\n"):
            line += inner[_CHARACTERS][termios.VEOF]  # which is how it was ended
        self._typed, self._last_key = line, b""
        self._line_since, self._next_line_at = None, now + _SECONDS_TO_READ

    def _wants_line(self, waited: float, outer: int) -> bool:
        # A guess must not cost a pager its keys.
        streams = self._console.streams
        if 0 not in streams or not (outer & termios.ICANON or 1 in streams) or waited < _SECONDS_TO_READ:
            return readers.is_being_read(self._slave)
        return waited > _SECONDS_OF_TYPE_AHEAD or self._is_waiting()

    def _is_waiting(self) -> bool:
        if _is_readable(self._slave):
            return False
        return readers.is_being_read(self._slave) or readers.waits_for_events(os.tcgetpgrp(self._master))

    def _read_keyboard(self, most: int = _CHUNK) -> bytes | None:
        """The kernel has the last word: it refuses a read from the background."""
        try:
            return os.read(self._console.keyboard, most) if _is_readable(self._console.keyboard) else None
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.EIO):
                raise
            return None

    def _read_output(self) -> bytes:
        """The kernel hands over 4 KiB at a time."""
        output = b""
        try:
            while len(output) < _CHUNK and (more := os.read(self._master, _CHUNK)):
                output += more
        except BlockingIOError:
            pass
        return output

    def _show(self, output: bytes) -> None:
        if not output:
            return
        screen = self._console.screen
        # Both terminals echo a line, and both may put a carriage return before a newline. Once is enough.
        output, self._echo = self._filter.feed(output.replace(self._echo, b"", 1)), b""
        if _has(termios.tcgetattr(screen)[_OUTPUT], _ADDS_RETURNS):
            output = output.replace(b"\r\n", b"\n")
        while output:
            try:
                output = output[os.write(screen, output) :]
            except BlockingIOError:
                select.select([], [screen], [])

    def _finish_showing(self) -> None:
        # Bounded, for a process that has left the command's group may still be writing.
        for _ in range(4 * (self._master >= 0)):
            self._show(self._read_output())
        self._restore_modes()

    def _use_terminal(self, step: Callable[[], None]) -> None:
        """wt handles these signals, so a call that raised one would be tried again for ever."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, IN_THE_BACKGROUND)
        try:
            step()
        except (OSError, termios.error):
            self._hang_up()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _hang_up(self) -> None:
        if self._master >= 0:
            os.close(self._master)
            os.close(self._slave)
            self._master, self._line_since = -1, None
            try:
                self._restore_modes()
            except termios.error:
                self._callers_modes = None


def _has(flags: int, wanted: int) -> bool:
    return flags & wanted == wanted


def _ask(terminal: int, request: int) -> int:
    return memoryview(fcntl.ioctl(terminal, request, bytes(4))).cast("i")[0]


def _is_readable(descriptor: int) -> bool:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(0))
