"""The process that owns one terminal: its command, its screen and its socket.

It depends on nothing that started it, and imports all that it needs at once, so it survives the wing's death
and an upgrade. It ends when the command has ended and the result is on disk.
"""

from __future__ import annotations

import _socket
import json
import os
import select
import signal
import struct
import sys
import time
from _operator import _compare_digest as compare_digest
from typing import Any

from wt.terminal import history, protocol
from wt.terminal.peer import Peer
from wt.terminal.program import Program
from wt.terminal.protocol import ProtocolError
from wt.terminal.screen import Screen

_MOST_PEERS = 128
_CHECKPOINT_SECONDS = 30
_GRACE_SECONDS = 5
_CLEAR_SCROLLBACK = b"\x18\x1b[?1049l\x1b[r\x1b[3J"


def main() -> None:
    """Reads its instructions from stdin, since the environment in them holds secrets."""
    instructions = json.load(sys.stdin)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for name in ("listener", "lock"):
        os.set_inheritable(instructions[name], False)
    if pid := os.fork():
        os.write(instructions["lock"], f"{pid}\n".encode())
        os._exit(0)
    Holder(instructions).run()


class Holder:
    def __init__(self, instructions: dict[str, Any]) -> None:
        size = instructions["cols"], instructions["rows"]
        self._directory: str = instructions["directory"]
        self._token: str = instructions["token"]
        self._idle_timeout: float = instructions["idle_timeout"]
        self._listener = _socket.socket(fileno=instructions["listener"])
        self._listener.setblocking(False)
        self._screen = Screen(*size, self._answer_query)
        self._recording = history.Recording(self._directory) if instructions["record"] else None
        self._program = Program(instructions["argv"], instructions["cwd"], instructions["environment"], *size)
        self._peers: dict[int, Peer] = {}
        self._viewers: list[Peer] = []
        self._controller: Peer | None = None
        self._status: int | None = None
        self._saved = False
        self._output_bytes = 0
        self._last_output = self._last_use = time.monotonic()
        self._save_at: float | None = None
        self._kill_at: float | None = None
        self._poller = select.poll()
        for descriptor in (self._listener.fileno(), self._program.fd, self._program.exit_fd):
            self._poller.register(descriptor, select.POLLIN)
        # A shutdown signals the command too. Outliving it lets us record how it ended.
        signal.signal(signal.SIGTERM, lambda _number, _frame: self._stop())

    def run(self) -> None:
        while not self._saved or self._viewers or any(peer.unsent for peer in self._peers.values()):
            for descriptor, events in self._poller.poll(self._prepare_to_wait()):
                if descriptor in self._peers:
                    self._serve(self._peers[descriptor], events)
                elif descriptor == self._listener.fileno():
                    self._accept()
                elif self._status is not None:
                    continue
                elif descriptor == self._program.exit_fd:
                    self._finish()
                elif events == select.POLLOUT:
                    self._program.type()
                else:
                    self._relay_output()
            self._keep_time()

    def _prepare_to_wait(self) -> float | None:
        """Say what each descriptor is wanted for. Returns the milliseconds until something is due."""
        if self._status is None:
            self._poller.modify(
                self._program.fd, select.POLLIN | select.POLLOUT * bool(self._program.untyped)
            )
        due = [self._save_at, self._kill_at, self._idle_at()]
        for peer in self._peers.values():
            must_wait = not self._program.has_room() if peer is self._controller else peer.is_swamped()
            self._poller.modify(peer.fd, select.POLLIN * (not must_wait) | select.POLLOUT * bool(peer.unsent))
            due.append(peer.deadline)
        soonest = min(filter(None, due), default=None)
        return soonest and min(max(0, soonest - time.monotonic()), 3600) * 1000

    def _keep_time(self) -> None:
        now = time.monotonic()
        for peer in [peer for peer in self._peers.values() if peer.gone or now >= (peer.deadline or now + 1)]:
            self._dismiss(peer)
            self._poller.unregister(self._peers.pop(peer.fd).fd)
            peer.close()
        if self._save_at and now >= self._save_at:
            self._save()
        if self._kill_at and now >= self._kill_at:
            self._program.signal(signal.SIGKILL)
            self._kill_at = None
        if now >= (self._idle_at() or now + 1):
            self._relay(b"\r\nwt: stopped after idle_timeout\r\n")
            self._stop()

    def _idle_at(self) -> float | None:
        if not self._idle_timeout or self._viewers or self._status is not None:
            return None
        return max(self._last_use, self._last_output) + self._idle_timeout

    def _relay_output(self) -> bool:
        if self._program.untyped:
            self._program.type()
        output = self._program.read()
        if output:
            self._relay(output)
        return bool(output)

    def _relay(self, output: bytes) -> None:
        frame = protocol.data(output)
        for viewer in self._viewers:
            viewer.show(frame)
        self._screen.feed(output)
        if self._recording:
            self._recording.add(output)
        self._output_bytes += len(output)
        self._last_output = time.monotonic()
        self._save_at = self._save_at or self._last_output + _CHECKPOINT_SECONDS

    def _answer_query(self, reply: bytes) -> None:
        """A controller's own terminal answers. With none, a program that asks would wait for ever."""
        if (self._controller is None or self._controller.behind) and self._program.has_room():
            self._program.untyped += reply

    def _stop(self) -> None:
        if self._status is None:
            self._program.signal(signal.SIGHUP, signal.SIGTERM)
            self._kill_at = self._kill_at or time.monotonic() + _GRACE_SECONDS
            self._idle_timeout = 0

    def _finish(self) -> None:
        # Bounded, since an unsandboxed command can leave a process behind that never stops writing.
        for _ in range(64):
            if not self._relay_output():
                break
        self._status, self._kill_at = self._program.reap(), None
        self._poller.unregister(self._program.fd)
        self._poller.unregister(self._program.exit_fd)
        self._program.hang_up()
        self._save()
        for viewer in list(self._viewers):
            if viewer.behind:
                self._redraw(viewer)
            self._dismiss(viewer)
            viewer.end(end="exited", status=self._status)

    def _save(self) -> None:
        """On a full disk the holder stays, answers from memory, and tries again."""
        if self._recording:
            self._recording.flush()
        written = history.save_screen(self._directory, self._screen, self._status)
        self._saved = written and self._status is not None
        self._save_at = None if written else time.monotonic() + _GRACE_SECONDS

    def _accept(self) -> None:
        try:
            connection = _socket.socket(fileno=self._listener._accept()[0])  # type: ignore[attr-defined]
        except OSError:
            return
        _, uid, _ = struct.unpack("iII", connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12))
        if uid != os.geteuid() or len(self._peers) >= _MOST_PEERS:
            connection.close()
            return
        self._peers[connection.fileno()] = Peer(connection)
        self._poller.register(connection.fileno(), select.POLLIN)

    def _serve(self, peer: Peer, events: int) -> None:
        if events & select.POLLOUT:
            peer.flush()
            if peer.behind and not peer.unsent:
                self._redraw(peer)
        if not events & ~select.POLLOUT:
            return
        try:
            for kind, body in peer.receive():
                if peer.ending:
                    break
                if kind == protocol.DATA and peer is self._controller:
                    self._program.type(body)
                elif kind == protocol.DATA or peer.mode == "watch" or peer.is_swamped():
                    raise ProtocolError("this connection may not send that")
                else:
                    (self._obey if peer.mode else self._greet)(peer, protocol.parse(body))
        except ProtocolError as error:
            self._dismiss(peer)
            peer.end(error=str(error))

    def _greet(self, peer: Peer, hello: dict[str, Any]) -> None:
        if hello.get("version") != protocol.VERSION:
            raise ProtocolError(f"this terminal speaks version {protocol.VERSION}")
        if not compare_digest(ascii(hello.get("token")), ascii(self._token)):
            raise ProtocolError("wrong token")
        mode = hello.get("mode")
        if mode not in ("command", "control", "watch"):
            raise ProtocolError("unknown mode")
        if mode != "command" and self._status is not None:
            return peer.end(end="exited", status=self._status)
        if mode == "control":
            size = protocol.size(hello)
            if self._controller and not hello.get("takeover"):
                return peer.end(error="someone is attached", fix="use --takeover, or --read-only")
            if previous := self._controller:
                self._dismiss(previous)
                previous.end(end="taken over")
            self._controller = peer
            self._resize(*size)
            if self._screen.is_full_screen():
                self._program.ask_to_repaint()
        peer.mode, peer.deadline = mode, None
        peer.send(protocol.message(version=protocol.VERSION))
        if mode != "command":
            self._viewers.append(peer)
            self._redraw(peer)
        return None

    def _obey(self, peer: Peer, request: dict[str, Any]) -> None:
        match request:
            case {"op": "resize"} if peer is self._controller:
                self._resize(*protocol.size(request))
                return
            case {"op": "send", "input": str(keys)}:
                if self._status is not None or not self._program.has_room():
                    raise ProtocolError("the command is not reading its input")
                self._program.type(keys.encode(errors="replace"))
                # Silence is counted from now, or a wait for it could end before the answer had begun.
                self._last_output = time.monotonic()
            case {"op": "read"}:
                peer.send(protocol.message(screen=self._screen.visible_text(), text=self._screen.all_text()))
                return
            case {"op": "stop"}:
                self._stop()
            case {"op": "status"}:
                pass
            case _:
                raise ProtocolError("unknown request")
        peer.send(protocol.message(**self._describe()))

    def _describe(self) -> dict[str, Any]:
        return {
            "status": self._status,
            "output_bytes": self._output_bytes,
            "idle_seconds": time.monotonic() - self._last_output,
            "attached": self._controller is not None,
            "viewers": len(self._viewers),
            "cols": self._screen.cols,
            "rows": self._screen.rows,
            "unrecorded_bytes": self._recording.lost_bytes if self._recording else 0,
        }

    def _resize(self, cols: int, rows: int) -> None:
        self._screen.resize(cols, rows)
        self._program.resize(cols, rows)

    def _redraw(self, viewer: Peer) -> None:
        viewer.send(protocol.data((_CLEAR_SCROLLBACK if viewer.behind else b"") + self._screen.redraw()))
        viewer.behind = False

    def _dismiss(self, peer: Peer) -> None:
        if peer in self._viewers:
            self._viewers.remove(peer)
            self._last_use = time.monotonic()
        if peer is self._controller:
            self._controller = None
