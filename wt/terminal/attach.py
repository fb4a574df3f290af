"""Connects the terminal that a person sits at to a holder. The wing is not in this path.

Where it can, it lends the terminal to the holder, so that a key passes through one process and not two.
Otherwise, as with a pipe or after `su`, it relays.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import termios
import tty
from collections.abc import Iterator
from typing import Any

from wt._errors import WtError
from wt._text import tell
from wt.sandbox import escapes
from wt.terminal import protocol, store
from wt.terminal.keys import DetachKeys

_DETACHING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGTSTP)


def attach(terminal: store.Terminal, *, read_only: bool = False, takeover: bool = False) -> int:
    """Returns the command's exit status if it ends, or has ended; 0 after a detach."""
    if read_only:
        terminal.check_may_be_watched()
    try:
        connection, token = terminal.connect()
    except (ConnectionError, FileNotFoundError):
        return _show_ended(terminal, {})
    except BlockingIOError as error:
        raise terminal.silence() from error
    try:
        with connection, _raw_keyboard(), _signals() as signals:
            viewer = _Viewer(connection, read_only)
            try:
                viewer.greet(token=token, takeover=takeover)
                ending = viewer.run(signals)
            finally:
                viewer.leave()
    except TimeoutError as error:
        raise terminal.silence() from error
    if "error" in ending:
        raise WtError(f"session {terminal.id}: {ending['error']}", ending.get("fix", ""))
    if ending["end"] == "closed" or "text" in ending:
        return _show_ended(terminal, ending)
    if ending["end"] != "exited":
        tell(f"{ending['end']}; return with `wt attach {terminal.id}`")
    return int(ending.get("status", 0))


def reset_terminal() -> None:
    if os.isatty(1):
        with contextlib.suppress(OSError):
            _show(escapes.RESET + b"\r\n")


class _Viewer:
    def __init__(self, connection: socket.socket, read_only: bool) -> None:
        connection.setblocking(True)
        self._connection = connection
        self._read_only = read_only
        self._frames = protocol.Frames(protocol.LARGEST_ANSWER)
        self._keys = DetachKeys()
        self._unsent = bytearray()
        self._lent = self._admitted = False

    def greet(self, **fields: object) -> None:
        mode = "watch" if self._read_only else "control"
        hello = protocol.message(version=protocol.VERSION, mode=mode, **fields, **_size())
        lent = _terminal_to_lend()
        self._lent = bool(lent)
        try:
            with contextlib.suppress(ConnectionError):
                socket.send_fds(self._connection, [hello], lent)
        finally:
            for descriptor in lent:
                os.close(descriptor)
        if not select.select([self._connection], [], [], protocol.ANSWER_SECONDS)[0]:
            raise TimeoutError

    def leave(self) -> None:
        """Waits for the holder to let go of the terminal, so that nothing is written after the reset."""
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)
            self._connection.settimeout(2)
            while self._lent and self._connection.recv(1 << 16):
                pass
        if self._admitted:
            reset_terminal()

    def run(self, signals: int) -> dict[str, Any]:
        holder = self._connection.fileno()
        poller = select.poll()
        for descriptor in (holder, signals) if self._lent else (holder, signals, 0):
            poller.register(descriptor, select.POLLIN)
        while True:
            if self._unsent:
                self._flush()
                poller.modify(holder, select.POLLIN | select.POLLOUT * bool(self._unsent))
            if self._keys.detached:
                return {"end": "detached"}
            for descriptor, events in poller.poll():
                if descriptor == holder:
                    if events != select.POLLOUT and (ending := self._receive()):
                        return ending
                elif descriptor == signals:
                    if set(os.read(signals, 64)) != {signal.SIGWINCH}:
                        return {"end": "detached"}
                    self._send(protocol.message(op="resize", **_size()))
                elif typed := os.read(0, 1 << 16):
                    self._send(protocol.data(self._keys.filter(typed)))
                else:
                    poller.unregister(0)  # piped input has ended; the output may not have

    def _send(self, frame: bytes) -> None:
        if not self._read_only:
            self._unsent += frame

    def _flush(self) -> None:
        """Never blocks, so that the detach keys work when the command has stopped reading."""
        try:
            del self._unsent[: self._connection.send(self._unsent, socket.MSG_DONTWAIT)]
        except BlockingIOError:
            pass
        except ConnectionError:
            self._unsent.clear()

    def _receive(self) -> dict[str, Any] | None:
        try:
            received = self._connection.recv(1 << 17)
        except ConnectionError:
            received = b""
        for kind, body in self._frames.feed(received):
            if kind == protocol.DATA:
                _show(body)
                continue
            message = protocol.parse(body)
            if "end" in message or "error" in message:
                return message
            self._admitted = True
        return None if received else {"end": "closed"}


def _terminal_to_lend() -> list[int]:
    """Opened afresh, since the holder must not block on it and our shell must."""
    with contextlib.suppress(OSError):
        if os.isatty(0) and os.path.sameopenfile(0, 1):
            return [os.open(os.ttyname(0), os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)]
    return []


def _show_ended(terminal: store.Terminal, ending: dict[str, Any]) -> int:
    """A holder that is still there tells us itself, for the disk may be full."""
    if text := ending.get("text") or terminal.saved_screen()["text"]:
        _show(text.encode() + b"\n")
    terminal = store.load(terminal.directory) or terminal
    status: int | None = ending.get("status", terminal.status)
    if status is None and terminal.state == "running":
        raise WtError(f"the connection to session {terminal.id} closed", "attach again")
    if status is None:
        raise WtError(f"session {terminal.id} lost its holder, as in a reboot; this is its last saved screen")
    return status


def _show(output: bytes) -> None:
    while output:
        try:
            output = output[os.write(1, output) :]
        except BlockingIOError:
            select.select([], [1], [])


def _size() -> dict[str, int]:
    cols, rows = os.get_terminal_size(1) if os.isatty(1) else (0, 0)
    return {"cols": cols or 80, "rows": rows or 24}


@contextlib.contextmanager
def _raw_keyboard() -> Iterator[None]:
    if not os.isatty(0):
        yield
        return
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        with contextlib.suppress(termios.error):
            # Flushed, so that answers to the program's last queries are not typed into the user's shell.
            termios.tcsetattr(0, termios.TCSAFLUSH, before)


@contextlib.contextmanager
def _signals() -> Iterator[int]:
    read_end, write_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
    numbers = (signal.SIGWINCH, *_DETACHING_SIGNALS)
    before = {number: signal.signal(number, lambda *_: None) for number in numbers}
    try:
        yield read_end
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(-1)
        os.close(read_end)
        os.close(write_end)
