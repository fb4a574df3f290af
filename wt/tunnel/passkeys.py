"""A locked wing's two-step ceremony, and the tokens that it gives. Nothing here outlives the process.

Everything that an assertion is checked against comes from the `Lock`, which is wing.yaml as it is now,
or from this wing's own challenge. A relay supplies only the name of the user.
"""

from __future__ import annotations

import base64
import hashlib
import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fido2.cose import ES256
from fido2.server import Fido2Server, reject_cross_origin
from fido2.utils import websafe_encode
from fido2.webauthn import (
    Aaguid,
    AttestedCredentialData,
    AuthenticationResponse,
    AuthenticatorAssertionResponse,
    AuthenticatorData,
    CollectedClientData,
    PublicKeyCredentialRpEntity,
    UserVerificationRequirement,
)

from wt._errors import WtError
from wt.tunnel import tickets
from wt.tunnel.passkeys_pinned import Lock

CHALLENGE_SECONDS = 60
# How long a token opens its terminal after the ceremony, or after it was last attached.
TERMINAL_SECONDS = 60
CHALLENGES_PER_KEY = 16
TOKENS_PER_KEY = 256
_LONGEST_FIELD = 8192


class PasskeyError(WtError):
    def __init__(self, code: str, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.code = code


@dataclass(frozen=True)
class Client:
    """The user whom the relay names, and the static key that the handshake proved."""

    user_id: str
    email: str
    key: bytes


@dataclass(frozen=True)
class _Challenge:
    client: Client
    scope: str
    state: object


@dataclass
class _Grant:
    client: Client
    issued: float
    scope: str
    held: float

    def is_live(self, lock: Lock, key: str) -> bool:
        is_pinned = key in lock.keys_of(self.client.user_id, self.client.email)
        return is_pinned and tickets.now() - self.issued < (lock.ttl or math.inf)


def challenge_for(client_key: bytes, nonce: bytes) -> bytes:
    """A client signs only one that names its own key. Otherwise a relay could pose as some other wing, have
    it sign the challenge that this wing gave to the relay's key, and get the token."""
    return nonce + hashlib.sha256(b"wt-challenge-1" + client_key + nonce).digest()[:16]


def relying_party(rp_id: str, origins: Sequence[str]) -> Fido2Server:
    """By default fido2 takes any port and subdomain of the RP ID, and a frame inside another site."""
    return Fido2Server(
        PublicKeyCredentialRpEntity(name="wt", id=rp_id),
        verify_origin=lambda origin: origin in origins,
        verify_top_origin=reject_cross_origin,
        allowed_algorithms=[ES256.ALGORITHM],
        timeout=CHALLENGE_SECONDS * 1000,
    )


class Passkeys:
    """Both tables are filed under pinned keys, so wing.yaml bounds them, whatever names a relay invents."""

    def __init__(self) -> None:
        self._challenges = tickets.Tickets[_Challenge](CHALLENGE_SECONDS, CHALLENGES_PER_KEY)
        self._grants = tickets.Tickets[_Grant](math.inf, TOKENS_PER_KEY)

    def begin(self, lock: Lock, client: Client, scope: str = "") -> dict[str, str]:
        keys = _pinned_keys(lock, client)
        options, state = relying_party(lock.rp_id, lock.origins).authenticate_begin(
            user_verification=UserVerificationRequirement.REQUIRED,
            challenge=challenge_for(client.key, secrets.token_bytes(16)),
        )
        challenge_id = secrets.token_hex(16)
        self._challenges.put(challenge_id, _Challenge(client, scope, state), owner=keys[0])
        challenge = websafe_encode(options.public_key.challenge)
        return {"challenge_id": challenge_id, "challenge": challenge, "rp_id": lock.rp_id}

    def finish(self, lock: Lock, client: Client, message: Mapping[str, object], scope: str = "") -> str:
        """The token. The challenge is spent even if the answer is wrong."""
        keys = _pinned_keys(lock, client)
        challenge = self._challenges.take(message.get("challenge_id"), owner=keys[0])
        if challenge is None:
            raise _failed("the challenge is unknown, used or expired")
        if (challenge.client, challenge.scope) != (client, scope):
            raise _failed("the challenge was made for another client or terminal")
        signer = _signer(lock, keys, challenge.state, _assertion(message))
        token = secrets.token_hex(32)
        self._grants.put(_digest(token), _Grant(client, tickets.now(), scope, tickets.now()), owner=signer)
        return token

    def admits(self, lock: Lock, client: Client, token: object) -> bool:
        """Revoking a key or shortening auth_ttl reaches the tokens that are out already."""
        return self._grant(lock, client, token) is not None

    def scope(self, lock: Lock, client: Client, token: object) -> str:
        """The terminal that the token opens now, or ""."""
        grant = self._grant(lock, client, token)
        return grant.scope if grant and tickets.now() - grant.held < TERMINAL_SECONDS else ""

    def hold(self, lock: Lock, client: Client, token: object, scope: str, becomes: str) -> None:
        """If the token opens `scope` now, it opens `becomes` for the next while."""
        grant = self._grant(lock, client, token)
        if grant and self.scope(lock, client, token) == scope:
            grant.scope, grant.held = becomes, tickets.now()

    def forget_ended(self, lock: Lock) -> None:
        """Or pinning a key again, or a longer auth_ttl, would bring tokens back."""
        self._grants.keep_only(lambda key, grant: grant.is_live(lock, key))

    def _grant(self, lock: Lock, client: Client, token: object) -> _Grant | None:
        if not isinstance(token, str) or not token.isascii():
            return None
        for key in lock.keys_of(client.user_id, client.email):
            if grant := self._grants.get(_digest(token), owner=key):
                return grant if grant.client == client and grant.is_live(lock, key) else None
        return None


def _pinned_keys(lock: Lock, client: Client) -> list[str]:
    if keys := lock.keys_of(client.user_id, client.email):
        return keys
    cause = "this wing has pinned no passkey of yours"
    raise PasskeyError("not_allowed", cause, "register one, and run `wt wing allow` on the wing's machine")


def _assertion(message: Mapping[str, object]) -> AuthenticationResponse:
    def field(name: str) -> bytes:
        text = message[name]
        if not isinstance(text, str) or len(text) > _LONGEST_FIELD:
            raise ValueError(name)
        return base64.b64decode(text, validate=True)

    try:
        response = AuthenticatorAssertionResponse(
            client_data=CollectedClientData(field("client_data_json")),
            authenticator_data=AuthenticatorData(field("authenticator_data")),
            signature=field("signature"),
        )
    except Exception:
        # fido2's JSON and CBOR readers let every kind of error out.
        raise _failed("the assertion is malformed") from None
    # wing.yaml holds no credential ids, and nothing signs one: the key that verifies is the credential.
    return AuthenticationResponse(raw_id=b"", response=response)


def _signer(lock: Lock, keys: Sequence[str], state: object, assertion: AuthenticationResponse) -> str:
    server, reason = relying_party(lock.rp_id, lock.origins), ""
    if assertion.response.client_data.origin not in lock.origins:
        cause = f"this wing takes passkeys only from the origin {' or '.join(lock.origins)}"
        raise _failed(cause, "open the portal there, or change passkey_origins in wing.yaml")
    for key in keys:
        public_key = ES256.from_ctap1(b"\x04" + base64.b64decode(key))  # type: ignore[no-untyped-call]
        credential = AttestedCredentialData.create(Aaguid.NONE, assertion.raw_id, public_key)
        try:
            server.authenticate_complete(state, [credential], assertion)
        except ValueError as error:
            reason = str(error)
        else:
            return key
    raise _failed(f"the passkey was refused: {reason}", "use a passkey that `wt wing allow` has pinned")


def _failed(cause: str, fix: str = "try again") -> PasskeyError:
    return PasskeyError("passkey_failed", cause, fix)


def _digest(token: str) -> str:
    """A table's look-up takes a time that depends on the name, which therefore is not the token."""
    return hashlib.sha256(token.encode()).hexdigest()
