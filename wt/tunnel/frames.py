"""A WebSocket after its handshake, on which a text frame is sent, or handled, with no task in between.

aiohttp reads and writes frames only in coroutines. This is the one module that reaches past them to its
parser, which is why pyproject.toml holds aiohttp to one minor release.
"""

from __future__ import annotations

import asyncio
import struct
from collections.abc import Callable
from random import getrandbits
from typing import Any

from aiohttp import ClientWebSocketResponse, WebSocketError, WSCloseCode, WSMsgType
from aiohttp._websocket.helpers import websocket_mask
from aiohttp._websocket.reader import WebSocketDataQueue, WebSocketReader

from wt._inbox import Inbox
from wt.tunnel import envelopes

QUIET_SECONDS = 15
SECONDS_TO_CLOSE = 10
_LONGEST_TURN = 64 << 10
_TEXT = WSMsgType.TEXT
_FINAL = 0x80
_SHORT, _MEDIUM, _LONG, _MASK = (struct.Struct(form).pack for form in ("!BB", "!BBH", "!BBQ", "!I"))


class Frames(asyncio.Protocol):
    def __init__(self, upgraded: Any, largest: int, on_room: Callable[[], None] = lambda: None) -> None:
        """Takes over from one of aiohttp's WebSocket responses, made with `decode_text=False`."""
        self._loop = asyncio.get_running_loop()
        self.texts: Inbox[bytes] = Inbox(self._want_more)
        # Whether the other end is so far behind that what is sent now only piles up.
        self.is_full = False
        # The other end's, if it gave one.
        self.close_code: int | None = None
        self.gone = asyncio.Event()
        self._on_room = on_room
        # A client's closes its connection when it is collected.
        self._upgraded = upgraded
        self._mask_bit = 0x80 * upgraded._writer.use_mask
        self._transport: asyncio.Transport = upgraded._writer.transport
        self._http = upgraded._writer.protocol
        self._wanted, self._closing = True, False
        self._heard, self._pinged = True, False
        self._timer = self._loop.call_later(QUIET_SECONDS, self._keep_alive)

        messages = _Messages(self._http, largest, loop=self._loop)
        messages.frames = self
        # aiohttp refuses a message of exactly its limit.
        self._parse = WebSocketReader(messages, largest + 1, compress=False, decode_text=False).feed_data
        self._messages = messages
        for early, size in upgraded._reader._buffer:
            messages.feed_data(early, size)
        if self._transport.is_closing():
            self._finish()
        else:
            self._transport.set_protocol(self)
            self._read_on()

    @property
    def unsent(self) -> int:
        return self._transport.get_write_buffer_size()

    def send(self, text: bytes | bytearray, opcode: int = _TEXT.value) -> None:
        """One frame, as in RFC 6455, 5.2. After the end it goes nowhere."""
        if self._closing or self._transport.is_closing():
            return
        size, masked = len(text), self._mask_bit
        if size < 126:
            head = _SHORT(_FINAL | opcode, masked | size)
        elif size < 1 << 16:
            head = _MEDIUM(_FINAL | opcode, masked | 126, size)
        else:
            head = _LONG(_FINAL | opcode, masked | 127, size)
        if masked:
            mask, text = _MASK(getrandbits(32)), bytearray(text)
            websocket_mask(mask, text)
            head += mask
        self._transport.write(head + text)

    def close(self, code: int) -> None:
        """Nothing more is received. Hanging up is left to the other end, which then has seen the code."""
        self.texts.end(discard=True)
        self._say_goodbye(code)

    def abort(self) -> None:
        """Drops what is unsent."""
        self._transport.abort()

    def heed(self, kind: WSMsgType, data: Any) -> None:
        """A frame that is not text."""
        if kind is WSMsgType.CLOSE:
            self.close_code = data
            self.texts.end()
            self._say_goodbye(WSCloseCode.OK)
            self._transport.close()
        elif kind is WSMsgType.BINARY:
            self.close(envelopes.CLOSE_BAD_ENVELOPE)
        elif kind is WSMsgType.PING and not self.is_full:
            self.send(data, WSMsgType.PONG)

    def data_received(self, data: bytes) -> None:
        self._heard = True
        if self._parse(data)[0]:
            error = self._messages.exception()
            self.close(error.code if isinstance(error, WebSocketError) else WSCloseCode.INTERNAL_ERROR)
        elif len(data) > _LONGEST_TURN:
            # uvloop would read megabytes from one flood before it turned to another socket.
            self._transport.pause_reading()
            self._loop.call_later(0, self._read_on)

    def pause_writing(self) -> None:
        self.is_full = True

    def resume_writing(self) -> None:
        self.is_full = False
        self._on_room()

    def connection_lost(self, error: Exception | None) -> None:
        self._http.connection_lost(error)
        self._finish()

    def _finish(self) -> None:
        self._closing = True
        self._timer.cancel()
        self.texts.end()
        self.gone.set()
        if isinstance(self._upgraded, ClientWebSocketResponse):
            self._upgraded._response.close()

    def _say_goodbye(self, code: int) -> None:
        if not self._closing:
            self.send(code.to_bytes(2, "big"), WSMsgType.CLOSE)
            self._closing = True
            self._timer.cancel()
            self._timer = self._loop.call_later(SECONDS_TO_CLOSE, self.abort)

    def _want_more(self, wanted: bool) -> None:
        self._wanted = wanted
        if wanted:
            self._loop.call_soon(self._read_on)
        elif not self._transport.is_closing():
            self._transport.pause_reading()

    def _read_on(self) -> None:
        if self._wanted and not self._transport.is_closing():
            self._transport.resume_reading()

    def _keep_alive(self) -> None:
        """A quiet spell earns a ping, and a second one ends the connection, unless we are not listening."""
        is_quiet = self._wanted and not self._heard
        if is_quiet and self._pinged:
            self.abort()
            return
        if is_quiet:
            self.send(b"", WSMsgType.PING)
        self._heard, self._pinged = False, is_quiet
        self._timer = self._loop.call_later(QUIET_SECONDS, self._keep_alive)


class _Messages(WebSocketDataQueue):
    """Where aiohttp's parser puts each whole message."""

    frames: Frames

    def feed_data(self, data: Any, size: int) -> None:
        if data[0] is _TEXT:
            self.frames.texts.put(data[1])
        else:
            self.frames.heed(data[0], data[1])
