"""One WebSocket of the relay. Sending to it never waits, and what is queued for it is bounded."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Protocol

from aiohttp import WSCloseCode, WSMsgType, web

from wt.roost.accounts import Identity
from wt.roost.handlers import IDENTITY, SUBPROTOCOL
from wt.tunnel import envelopes

MOST_QUEUED_IN_ALL = 256 << 20
# Those who can wait for a peer do so while this much is queued for it.
_BUSY = 1 << 20
# What Python spends on holding a frame, so that empty ones are not free.
_FRAME_COST = 64
_HEARTBEAT_SECONDS = 30
_SECONDS_TO_CLOSE = 10


@dataclass
class Peers:
    open: set[Peer] = field(default_factory=set)
    queued: int = 0


class Client(Protocol):
    """What the relay needs of a client, which may be inside this process."""

    identity: Identity

    @property
    def closing(self) -> bool: ...

    async def receive(self) -> str | None: ...

    def send(self, text: str) -> None: ...

    def close(self, code: int) -> None: ...


class Peer:
    def __init__(self, request: web.Request, peers: Peers) -> None:
        self.identity: Identity = request[IDENTITY]
        self.queued = 0
        self._request, self._peers = request, peers
        self._socket = web.WebSocketResponse(
            protocols=(SUBPROTOCOL,),
            # aiohttp refuses a message of exactly its limit.
            max_msg_size=envelopes.LARGEST_ENVELOPE + 1,
            heartbeat=_HEARTBEAT_SECONDS,
            compress=False,
        )
        self._frames: deque[bytes] = deque()
        self._work, self._room = asyncio.Event(), asyncio.Event()
        self._close_code: int | None = None

    @property
    def response(self) -> web.StreamResponse:
        return self._socket

    @property
    def closing(self) -> bool:
        return self._close_code is not None

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        await self._socket.prepare(self._request)
        self._peers.open.add(self)
        writer = asyncio.create_task(self._write())
        if self.identity.exchange:
            self.send(self.identity.exchange.portal_proof())
        try:
            yield
        except envelopes.RejectedError:
            self.close(envelopes.CLOSE_BAD_ENVELOPE)
        finally:
            self.close(WSCloseCode.OK)
            try:
                await writer
            finally:
                self._peers.open.discard(self)

    async def receive(self) -> str | None:
        """None once either side has closed."""
        if self.closing:
            return None
        message = await self._socket.receive()
        if message.type is WSMsgType.BINARY:
            raise envelopes.RejectedError("an envelope is a text frame")
        return message.data if message.type is WSMsgType.TEXT and not self.closing else None

    def send(self, text: str) -> None:
        if self.closing:
            return
        self._frames.append(frame := text.encode())
        self._charge(len(frame) + _FRAME_COST)
        self._work.set()
        if self.queued > envelopes.MOST_QUEUED:
            self._give_up()
        elif self._peers.queued > MOST_QUEUED_IN_ALL:
            max(self._peers.open, key=lambda peer: peer.queued)._give_up()

    async def room(self) -> None:
        while self.queued > _BUSY and not self.closing:
            self._room.clear()
            await self._room.wait()

    def close(self, code: int) -> None:
        """What is queued still goes first, if the other side takes it soon."""
        if not self.closing:
            self._close_code = code
            self._work.set()
            self._room.set()
            if transport := self._request.transport:
                asyncio.get_running_loop().call_later(_SECONDS_TO_CLOSE, transport.abort)

    async def _write(self) -> None:
        try:
            while self._frames or self._close_code is None:
                if not self._frames:
                    self._work.clear()
                    await self._work.wait()
                    continue
                frame = self._frames.popleft()
                self._charge(-len(frame) - _FRAME_COST)
                await self._socket.send_frame(frame, WSMsgType.TEXT)
            await self._socket.close(code=self._close_code)
        except ConnectionError:
            self.close(WSCloseCode.ABNORMAL_CLOSURE)
        finally:
            self._drop_queue()

    def _give_up(self) -> None:
        self._drop_queue()
        self.close(envelopes.CLOSE_TOO_SLOW)

    def _drop_queue(self) -> None:
        self._frames.clear()
        self._charge(-self.queued)

    def _charge(self, size: int) -> None:
        self.queued += size
        self._peers.queued += size
        if self.queued <= _BUSY:
            self._room.set()
