"""The channels of one connection to a portal: their handshakes, their limits and their ends."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from wt.access.decision import Remote
from wt.tunnel import envelopes, noise
from wt.tunnel.channel import Channel, ClosedError, pack, payload, prologue
from wt.tunnel.envelopes import Envelope, RejectedError
from wt.wing.relay import attachment, hosted, requests
from wt.wing.relay.gate import Gate

_log = logging.getLogger("wt.wing")
MOST_CHANNELS = 512
# After MOST_CHANNELS at once. Each takes three X25519 operations on the loop that serves local clients too.
HANDSHAKES_A_SECOND = 100
SECONDS_TO_OPEN = 30
_SECONDS_BETWEEN_WARNINGS = 10
# What a client typed just before it left still reaches the terminal, if the terminal takes it by then.
_SECONDS_TO_DRAIN = 1


class Switchboard:
    def __init__(
        self, gate: Gate, wing_id: str, key: X25519PrivateKey, transmit: Callable[[Envelope], None]
    ) -> None:
        self.gate, self.wing_id, self.key, self.transmit = gate, wing_id, key, transmit
        # By client_id and channel. A line stays here until its task has ended, so it is counted until then.
        self._lines: dict[str, dict[int, _Line]] = {}
        self._paid_until = self._quiet_until = 0.0

    def deliver(self, envelope: Envelope) -> None:
        """Never waits, and never raises: one client's fault ends one channel."""
        kind, client_id, number = envelope["type"], envelope.get("client_id"), envelope.get("channel")
        if not isinstance(client_id, str) or len(client_id) > 64:
            return
        lines = self._lines.get(client_id, {})
        if kind == envelopes.CLIENT_CLOSED:
            for each in lines.values():
                each.end(tell=False)
        elif type(number) is not int or not 0 < number <= 1 << 31:
            _log.debug("dropped an envelope that is on no channel")
        elif number in lines:
            lines[number].deliver(envelope)
        elif kind == "channel.open":
            self._open(client_id, number, envelope)

    def close(self) -> None:
        for lines in self._lines.values():
            for line in lines.values():
                line.end(tell=False)

    def warn(self, error: RejectedError) -> None:
        """Seldom, since a relay can cause one with each handshake."""
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + _SECONDS_BETWEEN_WARNINGS
            _log.warning("closed a channel from the portal: %s", error)

    def _may_shake_hands(self) -> bool:
        now = time.monotonic()
        owed = max(self._paid_until - now, 0) + 1 / HANDSHAKES_A_SECOND
        if is_within_rate := owed <= MOST_CHANNELS / HANDSHAKES_A_SECOND:
            self._paid_until = now + owed
        return is_within_rate

    def _open(self, client_id: str, number: int, envelope: Envelope) -> None:
        address = {"client_id": client_id, "channel": number}

        def transmit(fields: Envelope) -> None:
            self.transmit(fields | address)

        def forget(_: object) -> None:
            del self._lines[client_id][number]
            if not self._lines[client_id]:
                del self._lines[client_id]

        own, total = len(self._lines.get(client_id, ())), sum(map(len, self._lines.values()))
        if envelope.get("version") != envelopes.VERSION:
            return transmit({"type": "channel.close", "code": "version"})
        if own >= envelopes.MOST_CHANNELS_EACH or total >= MOST_CHANNELS or not self._may_shake_hands():
            return transmit({"type": "channel.close", "code": "busy"})
        try:
            line = _Line(self, envelope, address)
        except RejectedError:
            return transmit({"type": "channel.close", "code": "rejected"})
        self._lines.setdefault(client_id, {})[number] = line
        return line.task.add_done_callback(forget)


class _Line:
    """One channel, from its first handshake message to its end."""

    def __init__(self, board: Switchboard, opening: Envelope, address: Envelope) -> None:
        self._board, self._address = board, address
        self._domain, self._stamps = opening.get("domain"), _stamps(opening)
        if not all(
            isinstance(each, str) and len(each) <= 320 and each.isprintable() for each in self._stamps
        ):
            raise RejectedError("an envelope's sender is malformed")
        if self._stamps[0] and not envelopes.ID.fullmatch(self._stamps[0]):
            raise RejectedError("a user's id goes into the audit log, so it must be short and plain")
        if self._domain not in (envelopes.TUNNEL, envelopes.PTY, envelopes.MCP):
            raise RejectedError("a channel's domain is unknown")
        # Dropped when the handshake ends, and the ephemeral key with it.
        self._handshake: noise.Responder | None = noise.Responder(
            board.key, prologue(self._domain), payload(opening)
        )
        self._channel: Channel | None = None
        self._confirmed = asyncio.Event()
        self._ended = False
        board.transmit({"type": "channel.accept", "payload": pack(self._handshake.second), **address})
        self.task = asyncio.create_task(self._serve())

    def deliver(self, envelope: Envelope) -> None:
        if self._ended or envelope["type"] == "channel.close":
            self.end(tell=False)
            return
        try:
            if _stamps(envelope) != self._stamps:
                raise RejectedError("a channel's sender has changed")
            if self._channel:
                self._channel.deliver(envelope)
            elif self._handshake and envelope["type"] == "channel.confirm":
                session, self._handshake = self._handshake.finish(payload(envelope)), None
                self._channel = Channel(self._board.wing_id, session, self._board.transmit, **self._address)
                self._confirmed.set()
            else:
                raise RejectedError("a handshake is out of order")
        except RejectedError as error:
            self._reject(error)

    def end(self, code: str = "", *, tell: bool = True) -> None:
        if self._ended:
            return
        self._ended = True
        if tell:
            self._board.transmit(
                {"type": "channel.close", **self._address, **({"code": code} if code else {})}
            )
        if self._channel:
            self._channel.close(code)
            asyncio.get_running_loop().call_later(_SECONDS_TO_DRAIN, self.task.cancel)
        else:
            self.task.cancel()

    async def _serve(self) -> None:
        try:
            async with asyncio.timeout(SECONDS_TO_OPEN):
                await self._confirmed.wait()
                assert self._channel
                hello = await self._channel.receive() if self._domain == envelopes.PTY else None
            user_id, email, role = self._stamps
            sender = Remote(user_id, email, role, self._channel.remote_key)
            if self._domain == envelopes.MCP:
                await hosted.serve(self._board.gate, sender, self._channel)
            elif hello is None:
                await requests.serve(self._board.gate, sender, self._channel)
            else:
                await attachment.serve(self._board.gate, sender, self._channel, hello)
        except TimeoutError:
            self.end("timeout")
        except RejectedError as error:
            self._reject(error)
        except ClosedError:
            pass
        except Exception:
            _log.exception("a channel failed")
        self.end()

    def _reject(self, error: RejectedError) -> None:
        self._board.warn(error)
        self.end("rejected")


def _stamps(envelope: Envelope) -> tuple[str, str, str]:
    field = envelope.get
    return field("sender_user_id", ""), field("sender_email", ""), field("sender_org_role", "")
