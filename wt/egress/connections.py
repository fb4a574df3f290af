"""Accepts an egg's connections, gives each a thread, bounds their number, and ends them with the egg."""

from __future__ import annotations

import os
import select
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from wt.egress import relay

MAX_CONNECTIONS = 256

Handler = Callable[[socket.socket], None]


class Connections:
    def __init__(self) -> None:
        # Becomes readable, and stays so, when the egg has ended.
        self.egg_ended_fd = os.eventfd(0)
        self._changed = threading.Condition()
        self._listeners = 0
        self._open = 0
        self._not_awaited = 0
        self._closed = False

    def listen(self, listener_fd: int, serve: Handler, turn_away: Handler) -> None:
        listener = socket.socket(fileno=listener_fd)
        listener.setblocking(False)
        with self._changed:
            self._listeners += 1
        threading.Thread(target=self._accept, args=(listener, serve, turn_away), daemon=True).start()

    @contextmanager
    def not_awaited(self) -> Iterator[None]:
        """Marks a wait that is no reason to delay the end of the egg."""
        with self._changed:
            self._not_awaited += 1
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._not_awaited -= 1

    def close(self) -> None:
        """Returns when what the egg sent has been delivered, or has had its time."""
        with self._changed:
            if self._closed:
                return
            self._closed = True
            os.eventfd_write(self.egg_ended_fd, 1)
            self._changed.wait_for(
                lambda: not self._listeners and self._open == self._not_awaited, relay.FLUSH_SECONDS + 1
            )
            if not self._listeners and not self._open:
                os.close(self.egg_ended_fd)

    def _accept(self, listener: socket.socket, serve: Handler, turn_away: Handler) -> None:
        poller = select.poll()
        poller.register(listener, select.POLLIN)
        poller.register(self.egg_ended_fd, select.POLLIN)
        with listener:
            # Connections that were waiting when the egg ended are served too: they may hold its last bytes.
            while listener.fileno() in dict(poller.poll()):
                try:
                    client, _ = listener.accept()
                except OSError:
                    if self._closed:
                        break
                    time.sleep(0.05)  # out of descriptors, until a tunnel ends
                    continue
                if not self._start(client, serve):
                    with client, suppress(OSError):
                        turn_away(client)
        with self._changed:
            self._listeners -= 1
            self._changed.notify_all()

    def _start(self, client: socket.socket, serve: Handler) -> bool:
        with self._changed:
            if self._open >= MAX_CONNECTIONS:
                return False
            try:
                threading.Thread(target=self._serve, args=(client, serve), daemon=True).start()
            except RuntimeError:
                return False
            self._open += 1
        return True

    def _serve(self, client: socket.socket, serve: Handler) -> None:
        try:
            with client, suppress(OSError):
                serve(client)
        finally:
            with self._changed:
                self._open -= 1
                self._changed.notify_all()
