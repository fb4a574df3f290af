"""What the handlers share: who may call each, JSON bodies, and refusals."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from aiohttp import web

from wt.roost.accounts import Identity, Kind
from wt.tunnel import envelopes

LARGEST_BODY = 64 << 10
IDENTITY = web.RequestKey("identity", Identity)
IS_CURRENT: web.RequestKey[Callable[[], bool]] = web.RequestKey("is_current")
SUBPROTOCOL = "wt.v1"

Handler = TypeVar("Handler", bound=Callable[..., Any])


class RefusalError(Exception):
    def __init__(self, status: int, code: str, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.status, self.code, self.fix = status, code, fix

    def response(self) -> web.Response:
        headers = {"WWW-Authenticate": "Bearer"} if self.status == 401 else {}
        body = {"error": self.code, "message": str(self), **({"fix": self.fix} if self.fix else {})}
        return web.json_response(body, status=self.status, headers=headers)


def serves(*callers: Kind | Literal["anyone"]) -> Callable[[Handler], Handler]:
    """A handler without this serves nobody."""

    def mark(handler: Handler) -> Handler:
        vars(handler)["callers"] = callers
        return handler

    return mark


def callers_of(request: web.Request) -> tuple[str, ...]:
    return getattr(request.match_info.handler, "callers", ())


def bearer_token(request: web.Request) -> str:
    """A page cannot set a header on a WebSocket, so there it offers the token as a subprotocol."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token
    offered = map(str.strip, request.headers.get("Sec-WebSocket-Protocol", "").split(","))
    return next((name.removeprefix("bearer.") for name in offered if name.startswith("bearer.")), "")


async def json_body(request: web.Request) -> dict[str, Any]:
    """A sender can hold its body back for any time, and meanwhile its token can be revoked or used up."""
    try:
        body = envelopes.parse_object(await request.read())
    except (envelopes.RejectedError, web.RequestPayloadError, ConnectionError):
        raise RefusalError(400, "bad_request", "the body must be a JSON object") from None
    if IS_CURRENT in request and not request[IS_CURRENT]():
        raise RefusalError(401, "signed_out", "this token is no longer accepted")
    return body
