"""A WebSocket as two streams of envelopes. Sending never waits, so channels cannot hold each other up."""

from __future__ import annotations

import asyncio
import contextlib
import ipaddress
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import aiohttp

from wt._errors import WtError
from wt.tunnel import codec, envelopes, portal, roost_api
from wt.tunnel.envelopes import Envelope, RejectedError
from wt.tunnel.frames import Frames

if TYPE_CHECKING:
    Socket = aiohttp.ClientWebSocketResponse

_SECONDS_TO_CONNECT = 15
# More than every channel's window together, so only a relay that has stopped reading reaches it.
_MOST_UNSENT = 128 << 20
# The relay adds its stamps to an envelope that may already be at the limit.
_LARGEST_RECEIVED = envelopes.LARGEST_ENVELOPE + 4096
_OPTIONS = {"max_msg_size": _LARGEST_RECEIVED, "decode_text": False}
_WHY_CLOSED = {
    envelopes.CLOSE_BAD_ENVELOPE: "the portal did not understand us, and may be another release",
    envelopes.CLOSE_SIGNED_OUT: "the roost has withdrawn this credential",
    envelopes.CLOSE_NO_WING: "that wing is not connected to the portal",
    envelopes.CLOSE_REPLACED: "another wing has connected with this one's id",
    envelopes.CLOSE_TOO_SLOW: "the portal dropped us for reading too slowly",
}


class Wire:
    def __init__(self, socket: Socket) -> None:
        self._frames = Frames(socket, _LARGEST_RECEIVED)
        self._ended = ""

    def send(self, envelope: Envelope) -> None:
        self._frames.send(codec.encode(envelope))
        if self._frames.is_full and self._frames.unsent > _MOST_UNSENT:
            self.end("the portal has stopped reading")

    def end(self, why: str) -> None:
        """From now on, `run` delivers nothing."""
        self._ended = why
        self._frames.close(aiohttp.WSCloseCode.OK)

    async def run(self, deliver: Callable[[Envelope], None]) -> None:
        """Delivers until the connection ends, and then raises a WtError that says why."""

        def take(text: bytes) -> None:
            try:
                envelope = codec.parse(text)
            except RejectedError:
                # An earlier relay passes on a client's NaN or lone surrogate. That must cost nobody else.
                if not isinstance(envelopes.parse_object(text).get("type"), str):
                    raise
            else:
                deliver(envelope)

        try:
            await self._frames.texts.each(take)
        except RejectedError as error:
            raise WtError(f"the portal broke the protocol: {error}") from None
        finally:
            # This sets a deadline, without which leaving would wait for ever on a portal that reads nothing.
            self._frames.close(aiohttp.WSCloseCode.OK)
        why = _WHY_CLOSED.get(self._frames.close_code or 0, "the connection to the portal was lost")
        raise WtError(self._ended or why)


def checked_url(text: str) -> str:
    """Without TLS, whoever is on the path could forge the sender of any envelope."""
    try:
        url = urlsplit(text.strip())
        is_bare = url.hostname and url.port != 0 and url.path in ("", "/") and "@" not in url.netloc
    except ValueError:
        is_bare = False
    if not is_bare or url.scheme not in ("http", "https") or url.query or url.fragment:
        raise WtError("that is not a portal's address", f"write one such as {portal.DEFAULT_ADDRESS}")
    if url.scheme == "http" and not _is_loopback(url.hostname or ""):
        fix = "use https, or forward the portal's port to this machine with `ssh -R`"
        raise WtError(f"plain http goes only to loopback, and not to {url.hostname}", fix)
    return f"{url.scheme}://{url.netloc}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextlib.asynccontextmanager
async def connect(url: str, path: str, secret: bytes | str) -> AsyncIterator[Wire]:
    """`secret` is a local portal's or, if it is text, a roost's token."""
    if isinstance(secret, str):
        async with aiohttp.ClientSession() as plain:
            yield Wire(await roost_api.connect(plain, checked_url(url), path, secret, **_OPTIONS))
        return
    url = checked_url(url)
    async with portal.new_session() as session:
        try:
            async with asyncio.timeout(_SECONDS_TO_CONNECT):
                socket = await portal.connect(session, url, path, secret, **_OPTIONS)
        except (aiohttp.ClientError, OSError) as error:
            cause = f"cannot reach a portal at {url}: {str(error) or 'it does not answer'}"
            raise WtError(cause, "start it with `wt serve --local`, or check the tunnel to it") from None
        # Leaving the session closes the socket, without waiting for a portal that may never answer.
        yield Wire(socket)
