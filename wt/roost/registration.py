"""Registers passkeys. That opens no wing: a key counts only once a person pins it in wing.yaml."""

from __future__ import annotations

import base64
import secrets
import sqlite3
import time
from typing import Any
from urllib.parse import urlsplit

from aiohttp import web
from fido2.utils import websafe_decode, websafe_encode
from fido2.webauthn import (
    PublicKeyCredentialDescriptor,
    PublicKeyCredentialType,
    PublicKeyCredentialUserEntity,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)

from wt.roost.accounts import Accounts, User
from wt.roost.handlers import IDENTITY, RefusalError, json_body, serves
from wt.tunnel import passkeys, passkeys_pinned, tickets

MOST_PASSKEYS = 32
_LONGEST_NAME = 64
_LONGEST_ID = 1023
_SECONDS = 300


class Registration:
    def __init__(self, accounts: Accounts, database: sqlite3.Connection, origin: str) -> None:
        self._accounts, self._database, self._origin = accounts, database, origin
        self._rp_id = urlsplit(origin).hostname or ""
        self._server = passkeys.relying_party(self._rp_id, (origin,))
        self._server.timeout = _SECONDS * 1000
        # One for each signed-in browser.
        self._begun = tickets.Tickets[object](_SECONDS, 1)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/passkeys", self._list),
            web.post("/api/passkeys/begin", self._begin),
            web.post("/api/passkeys/finish", self._finish),
            web.delete("/api/passkeys/{id}", self._delete),
        ]

    def rp_id(self, request: web.Request) -> str:
        """Empty where no passkey works: at an IP address, or at any origin but the portal's own."""
        is_address = self._rp_id.rpartition(".")[2].isdigit()
        return "" if is_address or f"{request.scheme}://{request.host}" != self._origin else self._rp_id

    @serves("browser", "command", "wing")
    async def _list(self, request: web.Request) -> web.Response:
        identity = request[IDENTITY]
        keys = [key for user in self._accounts.passkey_holders(identity) for key in self._of(user)]
        return web.json_response({"user": vars(identity.user), "passkeys": keys, "origins": [self._origin]})

    @serves("browser")
    async def _begin(self, request: web.Request) -> web.Response:
        identity = request[IDENTITY]
        if not self.rp_id(request):
            raise RefusalError(400, "bad_origin", f"passkeys need a host name, and the origin {self._origin}")
        known = self._with_room(identity.user)
        label = identity.user.email or "wt portal"
        options, state = self._server.register_begin(
            # An authenticator overwrites its passkey with the same handle, and that one may be pinned.
            PublicKeyCredentialUserEntity(id=secrets.token_bytes(16), name=label, display_name=label),
            credentials=[
                PublicKeyCredentialDescriptor(
                    type=PublicKeyCredentialType.PUBLIC_KEY, id=websafe_decode(each["id"])
                )
                for each in known
            ],
            resident_key_requirement=ResidentKeyRequirement.PREFERRED,
            user_verification=UserVerificationRequirement.REQUIRED,
        )
        self._begun.put("registration", state, owner=identity.credential)
        return web.json_response(dict(options))

    @serves("browser")
    async def _finish(self, request: web.Request) -> web.Response:
        identity, body = request[IDENTITY], await json_body(request)
        name = body.get("name") or "Passkey"
        if not isinstance(name, str) or len(name) > _LONGEST_NAME:
            raise RefusalError(400, "bad_request", f"a name is text of up to {_LONGEST_NAME} characters")
        state = self._begun.take("registration", owner=identity.credential)
        if state is None:
            raise RefusalError(400, "passkey_failed", "the registration has expired; begin again")
        credential_id, key = self._verify(state, body.get("credential"))
        self._with_room(identity.user)
        row = (credential_id, identity.user.id, name.encode(errors="replace").decode(), key, int(time.time()))
        if not self._database.execute("INSERT OR IGNORE INTO passkeys VALUES (?, ?, ?, ?, ?)", row).rowcount:
            raise RefusalError(409, "passkey_failed", "that passkey is registered already")
        return web.json_response(self._of(identity.user)[-1])

    @serves("browser")
    async def _delete(self, request: web.Request) -> web.Response:
        which = (request.match_info["id"].encode(errors="replace").decode(), request[IDENTITY].user.id)
        if not self._database.execute("DELETE FROM passkeys WHERE id = ? AND user_id = ?", which).rowcount:
            raise RefusalError(404, "not_found", "you have no such passkey")
        return web.json_response({})

    def _verify(self, state: object, answer: Any) -> tuple[str, str]:
        try:
            made = self._server.register_complete(state, answer).credential_data
            assert made
            curve, x, y = (made.public_key[label] for label in (-1, -2, -3))
            if (curve, len(x), len(y)) != (1, 32, 32) or not 0 < len(made.credential_id) <= _LONGEST_ID:
                raise ValueError("It is not a P-256 credential.")
            key = passkeys_pinned.normal_key(base64.b64encode(x + y).decode())
        except Exception as error:
            # fido2's JSON and CBOR readers let every kind of error out.
            reason = str(error)[:100] if type(error) is ValueError else "It is malformed."
            raise RefusalError(400, "passkey_failed", f"the passkey was refused: {reason}") from None
        return websafe_encode(made.credential_id), key

    def _with_room(self, user: User) -> list[dict[str, Any]]:
        known = self._of(user)
        if len(known) >= MOST_PASSKEYS:
            raise RefusalError(409, "busy", f"you have {MOST_PASSKEYS} passkeys; remove one first")
        return known

    def _of(self, user: User) -> list[dict[str, Any]]:
        rows = self._database.execute("SELECT * FROM passkeys WHERE user_id = ? ORDER BY rowid", (user.id,))
        return [
            {**row, "email": user.email, "fingerprint": passkeys_pinned.fingerprint(row["key"])}
            for row in rows
        ]
