"""One client of a holder. Nothing here blocks, so a client that stops reading delays nobody."""

from __future__ import annotations

import _socket
import time

from wt.terminal import protocol

# Past this, a viewer misses output until it has caught up, and is then sent the screen afresh.
_MOST_UNSENT = 4 << 20
_HANDSHAKE_SECONDS = 10


class Peer:
    def __init__(self, connection: _socket.socket) -> None:
        connection.setblocking(False)
        self._connection = connection
        self._frames = protocol.Frames(protocol.LARGEST_REQUEST)
        self.fd = connection.fileno()
        self.unsent = bytearray()
        # "" until the handshake, then "command", "control" or "watch".
        self.mode = ""
        self.behind = False
        # When it is dropped: at the end of the handshake's time, or of the time to read our last words.
        self.deadline: float | None = time.monotonic() + _HANDSHAKE_SECONDS
        self.ending = False
        self.gone = False

    def receive(self) -> list[tuple[int, bytes]]:
        try:
            received = self._connection.recv(1 << 16)
        except BlockingIOError:
            return []
        except OSError:
            received = b""
        self.gone |= not received
        return [] if self.ending else self._frames.feed(received)

    def send(self, frame: bytes) -> None:
        was_waiting = bool(self.unsent)
        self.unsent += frame
        if not was_waiting:
            self.flush()

    def show(self, frame: bytes) -> None:
        self.behind |= len(self.unsent) > _MOST_UNSENT
        if not self.behind:
            self.send(frame)

    def is_swamped(self) -> bool:
        return len(self.unsent) > _MOST_UNSENT

    def flush(self) -> None:
        try:
            del self.unsent[: self._connection.send(self.unsent, _socket.MSG_NOSIGNAL)]
        except BlockingIOError:
            pass
        except OSError:
            self.gone = True
        self.gone |= self.ending and not self.unsent

    def end(self, **last_words: object) -> None:
        self.mode, self.ending, self.behind = "", True, False
        self.deadline = time.monotonic() + _HANDSHAKE_SECONDS
        self.send(protocol.message(**last_words))

    def close(self) -> None:
        self._connection.close()
