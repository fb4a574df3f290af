"""Connects the terminal that a person sits at to a holder. The wing is not in this path."""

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
from wt.terminal import protocol, store
from wt.terminal.keys import DetachKeys

# Undoes what a program may have left on. The cursor is saved around the steps that would move it.
_RESET = (
    b"\x18\x1b[<99u\x1b[>4m\x1b7\x1b[?1049l\x1b7\x1b[?6l\x1b[r\x1b8\x1b[0m\x1b(B\x0f\x1b>\x1b[4l\x1b[<99u"
    b"\x1b[?1;1000;1002;1003;1004;1006;2004;2026l\x1b[?7;25h\r\n"
)


def attach(terminal: store.Terminal, *, read_only: bool = False, takeover: bool = False) -> int:
    """Returns the command's exit status if it ends, or has ended; 0 after a detach."""
    try:
        connection, token = terminal.connect()
    except (ConnectionError, FileNotFoundError):
        return _show_ended(terminal)
    with connection:
        connection.setblocking(True)
        mode = "watch" if read_only else "control"
        hello = protocol.message(
            version=protocol.VERSION, token=token, mode=mode, takeover=takeover, **_size()
        )
        viewer = _Viewer(connection, read_only, hello)
        with _raw_keyboard(), _signals() as signals:
            try:
                ending = viewer.run(signals)
            finally:
                if viewer.painted and os.isatty(1):
                    with contextlib.suppress(OSError):
                        _show(_RESET)
    if "error" in ending:
        raise WtError(f"session {terminal.id}: {ending['error']}", ending.get("fix", ""))
    if ending["end"] == "closed" or (ending["end"] == "exited" and not viewer.painted):
        return _show_ended(terminal, ending.get("status"))
    if ending["end"] != "exited":
        tell(f"{ending['end']}; return with `wt attach {terminal.id}`")
    return int(ending.get("status", 0))


class _Viewer:
    def __init__(self, connection: socket.socket, read_only: bool, hello: bytes) -> None:
        self._connection = connection
        self._read_only = read_only
        self._frames = protocol.Frames(protocol.LARGEST_ANSWER)
        self._keys = DetachKeys()
        self._unsent = bytearray(hello)
        self.painted = False

    def run(self, signals: int) -> dict[str, Any]:
        holder = self._connection.fileno()
        poller = select.poll()
        for descriptor in (0, holder, signals):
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
                self.painted = True
                _show(body)
            elif "version" not in (message := protocol.parse(body)):
                return message
        return None if received else {"end": "closed"}


def _show_ended(terminal: store.Terminal, status: int | None = None) -> int:
    terminal = store.load(terminal.directory) or terminal
    if text := terminal.saved_screen()["text"]:
        _show(text.encode() + b"\n")
    status = terminal.status if status is None else status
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
    before = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGWINCH, signal.SIGTERM)}
    try:
        yield read_end
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(-1)
        os.close(read_end)
        os.close(write_end)
