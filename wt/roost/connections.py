"""Bounds the connections that have shown no credential, since any local account can open them."""

from __future__ import annotations

import asyncio
import logging

from aiohttp import web
from aiohttp.http import HttpProcessingError

MOST_STRANGERS = 1024
STRANGER_SECONDS = 30
_IDLE_SECONDS = 120


class Strangers:
    """Past the limit the oldest goes, so that holding connections open keeps nobody out."""

    def __init__(self) -> None:
        self._deadlines: dict[asyncio.Transport, asyncio.TimerHandle] = {}

    def add(self, transport: asyncio.Transport) -> None:
        if len(self._deadlines) >= MOST_STRANGERS:
            self._cut(next(iter(self._deadlines)))
        loop = asyncio.get_running_loop()
        self._deadlines[transport] = loop.call_later(STRANGER_SECONDS, self._cut, transport)

    def discard(self, transport: asyncio.Transport | None) -> None:
        if transport and (deadline := self._deadlines.pop(transport, None)):
            deadline.cancel()

    def _cut(self, transport: asyncio.Transport) -> None:
        self.discard(transport)
        transport.abort()


class Connection(web.RequestHandler):
    def __init__(self, server: web.Server, strangers: Strangers) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=_IDLE_SECONDS,
            auto_decompress=False,
            logger=_log,
        )
        self._strangers = strangers
        self._wire: asyncio.Transport | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        assert self.transport
        self._wire = self.transport
        self._strangers.add(self._wire)

    def connection_lost(self, exc: BaseException | None) -> None:
        self.stop_watching()
        super().connection_lost(exc)

    def stop_watching(self) -> None:
        self._strangers.discard(self._wire)


def recognise(request: web.Request) -> None:
    if isinstance(request.protocol, Connection):
        request.protocol.stop_watching()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A stranger's malformed request must not be able to write on the person's terminal."""
    error = record.exc_info[1] if record.exc_info else None
    return error is not None and not isinstance(error, HttpProcessingError | ConnectionError)


_log = logging.getLogger("wt.roost.http")
_log.addFilter(_is_our_fault)
# Its only warning quotes the subprotocols that a client offered, and a browser's token is one.
logging.getLogger("aiohttp.websocket").setLevel(logging.ERROR)
