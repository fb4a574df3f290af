"""One end of an encrypted channel: it seals envelopes, opens them, and keeps both directions in a window."""

from __future__ import annotations

import asyncio
import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple, NoReturn

from wt._errors import WtError
from wt._inbox import Inbox, Wait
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
    return b2a_base64(raw, newline=False).decode()


def payload(envelope: Envelope) -> bytes:
    try:
        return a2b_base64(envelope["payload"], strict_mode=True)
    except (KeyError, TypeError, ValueError):
        raise RejectedError("an envelope has no payload in base64") from None


def as_json(fields: dict[str, Any]) -> bytes:
    return envelopes.encode(fields).encode()


class Channel:
    """`transmit` must keep the order of its calls, since each direction is counted."""

    def __init__(
        self, wing_id: str, session: Session, transmit: Callable[[Envelope], None], **address: object
    ) -> None:
        """`address` goes on each envelope."""
        self.remote_key = session.remote_key
        # A terminal's channel is bound to the first id that is sent or received on it.
        self._session_id: str | None = None
        self._wing_id, self._transmit, self._address = wing_id, transmit, address
        self._encrypt, self._decrypt = session.sending.encrypt, session.receiving.decrypt
        self._inbox: Inbox[Message] = Inbox()
        self._may_send = asyncio.Event()
        self._in_flight = 0
        self._unacknowledged = self._finished = 0
        self._closed: str | None = None

    def post(
        self, kind: str, body: bytes, session_id: str, request_id: str = "", purpose: str = ""
    ) -> Wait | None:
        """Sends a message now. If the other end is a window behind, it gives what will send it later."""
        if len(body) > LARGEST_PLAINTEXT:
            raise WtError(f"a message is limited to {LARGEST_PLAINTEXT} bytes")
        if self._closed is not None:
            raise ClosedError(self._closed)
        if self._in_flight >= WINDOW:
            return partial(self.send, Message(kind, body, session_id, request_id, purpose))
        self._in_flight += len(body) + _OVERHEAD
        self._seal(kind, body, session_id, request_id, purpose)
        return None

    async def send(self, message: Message) -> None:
        """Waits while the other end is a window behind."""
        while self.post(*message):
            self._may_send.clear()
            await self._may_send.wait()

    async def receive(self) -> Message:
        """What arrived before the channel closed is still given. Not calling this holds the sender back."""
        if (message := await self._inbox.get()) is None:
            raise ClosedError(self._closed or "")
        self._count_as_finished(message)
        return message

    async def each(self, handle: Callable[[Message], Wait | None]) -> NoReturn:
        """As `receive` in a loop, but a message is handled in the call that delivers it."""

        def take(message: Message) -> Wait | None:
            wait = handle(message)
            self._count_as_finished(message)
            return wait

        await self._inbox.each(take)
        raise ClosedError(self._closed or "")

    def deliver(self, envelope: Envelope) -> None:
        """Never waits. After a RejectedError the caller must close the channel."""
        kind, session_id = envelope["type"], envelope.get("session_id", "")
        request_id, purpose = envelope.get("request_id", ""), envelope.get("purpose", "")
        try:
            associated = _associated(self._wing_id, kind, session_id, request_id, purpose)
            sealed = a2b_base64(envelope["payload"], strict_mode=True)
        except (KeyError, TypeError, ValueError):
            raise RejectedError("an envelope has a malformed field, or no payload in base64") from None
        body = self._decrypt(associated, sealed)
        if self._session_id is None:
            self._session_id = session_id
        if len(body) > LARGEST_PLAINTEXT or session_id != self._session_id:
            raise RejectedError("a message is too large, or names another terminal")
        if kind == "channel.ack":
            self._heed_acknowledgement(envelopes.parse_object(body).get("bytes"))
        elif self._unacknowledged >= WINDOW:
            raise RejectedError("the sender did not keep to the window")
        else:
            self._unacknowledged += len(body) + _OVERHEAD
            self._inbox.put(Message(kind, body, session_id, request_id, purpose))

    def close(self, code: str = "") -> None:
        if self._closed is None:
            self._closed = code
            self._inbox.end()
            self._may_send.set()

    def _heed_acknowledgement(self, amount: object) -> None:
        if type(amount) is not int or not 0 < amount <= self._in_flight:
            raise RejectedError("more was acknowledged than was sent")
        self._in_flight -= amount
        self._may_send.set()

    def _count_as_finished(self, message: Message) -> None:
        self._finished += len(message.body) + _OVERHEAD
        if self._finished >= _ACKNOWLEDGE_AT and self._closed is None:
            self._seal("channel.ack", as_json({"bytes": self._finished}), message.session_id, "", "")
            self._unacknowledged -= self._finished
            self._finished = 0

    def _seal(self, kind: str, body: bytes, session_id: str, request_id: str, purpose: str) -> None:
        if self._session_id is None:
            self._session_id = session_id
        sealed = self._encrypt(_associated(self._wing_id, kind, session_id, request_id, purpose), body)
        envelope = {"type": kind, "payload": b2a_base64(sealed, newline=False).decode(), **self._address}
        if session_id:
            envelope["session_id"] = session_id
        if request_id or purpose:
            envelope |= {"request_id": request_id, "purpose": purpose}
        self._transmit(envelope)


@lru_cache(1024)
def _associated(wing_id: str, *fields: str) -> bytes:
    """The same for each keystroke of a terminal."""
    bound = "\n".join(fields)
    if not _BOUND.fullmatch(bound):
        raise RejectedError("an envelope has a malformed field")
    return f"{wing_id}\n{bound}".encode()
