"""One end of an encrypted channel: it seals envelopes, opens them, and keeps both directions in a window."""

from __future__ import annotations

import asyncio
import binascii
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from wt._errors import WtError
from wt.tunnel import envelopes
from wt.tunnel.envelopes import Envelope, RejectedError
from wt.tunnel.noise import Session

LARGEST_PLAINTEXT = 32 << 10
LARGEST_ANSWER = 8 << 20
WINDOW = 128 << 10
_ACKNOWLEDGE_AT = 32 << 10
# What an envelope costs the relay besides its payload, so that small ones cannot pile up there.
_OVERHEAD = 256
_BOUND = re.compile(r"\n".join([r"[A-Za-z0-9._-]{0,128}"] * 4))


_RELAY_REFUSALS = {
    "hosted_relay_denied": "the wing has `hosted_relay: deny`, so use `wt mcp connect`",
    "direct_only": "your account may not use the relay, so use `wt mcp connect`",
    "upgrade_required": "the wing is too old to take coordination alone, so upgrade it",
    "coordination_limit": "the relay carries only so much coordination, so wait ten seconds",
}


class ClosedError(WtError):
    def __init__(self, code: str) -> None:
        super().__init__(
            f"the channel has closed{f': {code}' if code else ''}", _RELAY_REFUSALS.get(code, "")
        )
        self.code = code


class Message(NamedTuple):
    type: str
    body: bytes = b""
    session_id: str = ""
    request_id: str = ""
    purpose: str = ""

    def fields(self) -> dict[str, Any]:
        return envelopes.parse_object(self.body)


def prologue(domain: str) -> bytes:
    return f"wt/{envelopes.VERSION}/{domain}".encode()


def pack(raw: bytes) -> str:
    return binascii.b2a_base64(raw, newline=False).decode()


def payload(envelope: Envelope) -> bytes:
    try:
        return binascii.a2b_base64(envelope["payload"], strict_mode=True)
    except (KeyError, TypeError, ValueError):
        raise RejectedError("an envelope has no payload in base64") from None


def as_json(fields: dict[str, Any]) -> bytes:
    return envelopes.encode(fields).encode()


class Channel:
    """`transmit` must keep the order of its calls, since each direction is counted."""

    def __init__(self, wing_id: str, session: Session, transmit: Callable[[Envelope], None]) -> None:
        self.remote_key = session.remote_key
        # A terminal's channel is bound to the first id that is sent or received on it.
        self._session_id: str | None = None
        self._wing_id, self._session, self._transmit = wing_id, session, transmit
        self._inbox: asyncio.Queue[Message | None] = asyncio.Queue()
        self._may_send = asyncio.Event()
        self._in_flight = 0
        self._unacknowledged = self._finished = 0
        self._closed: str | None = None

    async def send(self, message: Message) -> None:
        """Waits while the other end is a window behind."""
        if len(message.body) > LARGEST_PLAINTEXT:
            raise WtError(f"a message is limited to {LARGEST_PLAINTEXT} bytes")
        while self._closed is None and self._in_flight >= WINDOW:
            self._may_send.clear()
            await self._may_send.wait()
        if self._closed is not None:
            raise ClosedError(self._closed)
        self._in_flight += _cost(message)
        self._seal(message)

    async def receive(self) -> Message:
        """What arrived before the channel closed is still given. Not calling this holds the sender back."""
        message = await self._inbox.get()
        if message is None:
            self._inbox.put_nowait(None)
            raise ClosedError(self._closed or "")
        self._finished += _cost(message)
        if self._finished >= _ACKNOWLEDGE_AT and self._closed is None:
            self._seal(Message("channel.ack", as_json({"bytes": self._finished}), message.session_id))
            self._unacknowledged -= self._finished
            self._finished = 0
        return message

    def deliver(self, envelope: Envelope) -> None:
        """Never waits. After a RejectedError the caller must close the channel."""
        message = self._unseal(envelope)
        if message.type == "channel.ack":
            amount = message.fields().get("bytes")
            if type(amount) is not int or not 0 < amount <= self._in_flight:
                raise RejectedError("more was acknowledged than was sent")
            self._in_flight -= amount
            self._may_send.set()
        elif self._unacknowledged >= WINDOW:
            raise RejectedError("the sender did not keep to the window")
        else:
            self._unacknowledged += _cost(message)
            self._inbox.put_nowait(message)

    def close(self, code: str = "") -> None:
        if self._closed is None:
            self._closed = code
            self._inbox.put_nowait(None)
            self._may_send.set()

    def _seal(self, message: Message) -> None:
        if self._session_id is None:
            self._session_id = message.session_id
        kind, body, session_id, request_id, purpose = message
        associated = f"{self._wing_id}\n{kind}\n{session_id}\n{request_id}\n{purpose}".encode()
        envelope = {"type": kind, "payload": pack(self._session.sending.encrypt(associated, body))}
        if session_id:
            envelope["session_id"] = session_id
        if request_id or purpose:
            envelope |= {"request_id": request_id, "purpose": purpose}
        self._transmit(envelope)

    def _unseal(self, envelope: Envelope) -> Message:
        kind, session_id = envelope["type"], envelope.get("session_id", "")
        request_id, purpose = envelope.get("request_id", ""), envelope.get("purpose", "")
        try:
            bound = "\n".join((kind, session_id, request_id, purpose))
        except TypeError:
            bound = ""
        if not _BOUND.fullmatch(bound):
            raise RejectedError("an envelope's field is malformed")
        body = self._session.receiving.decrypt(f"{self._wing_id}\n{bound}".encode(), payload(envelope))
        if self._session_id is None:
            self._session_id = session_id
        if len(body) > LARGEST_PLAINTEXT or session_id != self._session_id:
            raise RejectedError("a message is too large, or names another terminal")
        return Message(kind, body, session_id, request_id, purpose)


def _cost(message: Message) -> int:
    return len(message.body) + _OVERHEAD
