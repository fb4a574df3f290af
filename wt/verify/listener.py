"""Listeners on the host for probes to aim at: loopback ports and Unix sockets, never anything else."""

from __future__ import annotations

import socket
import threading
from contextlib import suppress


class Listener:
    """Greets every caller with an HTTP response that holds the token, so it can stand in for a proxy too."""

    def __init__(self, token: str, address: str | tuple[str, int]) -> None:
        self._greeting = f"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nCanary: {token}\r\n\r\n".encode()
        if isinstance(address, str):
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.bind(address)
            self._socket.listen()
            self.port = 0
        else:
            family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
            self._socket = socket.create_server(address, family=family)
            self.port = self._socket.getsockname()[1]
        # Kept open, because closing a connection with a request unread would reset it.
        self._callers: list[socket.socket] = []
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        for each in (self._socket, *self._callers):
            each.close()

    def _serve(self) -> None:
        with suppress(OSError):
            while True:
                caller, _ = self._socket.accept()
                self._callers.append(caller)
                with suppress(OSError):
                    caller.sendall(self._greeting)
