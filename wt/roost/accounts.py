"""Who a request is from, and which wings they may reach. The rest of the portal asks only this."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, Protocol

from aiohttp import web

from wt.tunnel.portal import Exchange

# The last three are only a team's roost's.
Kind = Literal["browser", "command", "wing", "mcp", "enrolment", "operator"]


@dataclass(frozen=True)
class User:
    id: str
    email: str = ""
    name: str = ""


@dataclass(frozen=True)
class Identity:
    user: User
    kind: Kind
    # Names the credential, so that it can be withdrawn. It is not the credential.
    credential: str = ""
    # Set if the caller waits for the portal to prove itself in turn.
    exchange: Exchange | None = field(default=None, compare=False)
    # The one wing that it may register. With None, any that is not another user's.
    wing_id: str | None = None


class Accounts(Protocol):
    def identify(self, request: web.Request) -> Identity | None:
        """None for a stranger."""

    def is_current(self, identity: Identity) -> bool:
        """Asked from time to time about every open WebSocket."""

    def role(self, user: User, wing_id: str, owner: User) -> str | None:
        """The role that the wing is told the user has. With None, the user cannot even see it."""

    def is_direct_only(self, user: User) -> bool:
        """Whether the relay carries only coordination for this user."""

    def passkey_holders(self, identity: Identity) -> list[User]:
        """Whose passkeys' public keys it may list."""

    def sign_out(self, identity: Identity) -> None: ...

    def routes(self) -> list[web.RouteDef]:
        """The ways to sign in."""
