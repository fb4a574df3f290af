"""Turns a channel's sender into a caller of the wing, and the wing's refusals into the protocol's."""

from __future__ import annotations

import asyncio
import logging
import threading
import time
from dataclasses import replace
from typing import Any

from wt._errors import WtError
from wt.access import audit, decision
from wt.access.decision import Caller, LockedError, RefusedError, Remote
from wt.mcp.tools import Tool
from wt.terminal.viewer import OccupiedError
from wt.tunnel import envelopes, passkeys
from wt.wing import identity
from wt.wing.call import Action, Call, Result, answer
from wt.wing.relay import tools
from wt.wing.relay.direct import Direct
from wt.wing.service import Offer, Wing

_log = logging.getLogger("wt.wing")
_CALLS_A_SECOND = 50
_BURST = 200
_ASSERTION = ("challenge_id", "credential_id", "authenticator_data", "client_data_json", "signature")


class BadRequestError(WtError):
    """The request is not one that the protocol has."""


_CODES = (
    (LockedError, "passkey_required"),
    (RefusedError, "not_allowed"),
    (OccupiedError, "attached"),
    (BadRequestError, "bad_request"),
    (WtError, "failed"),
)


class Gate:
    """One for the wing's whole life, so that tokens and the rate outlast a connection."""

    def __init__(self, wing: Wing, roost: str = "") -> None:
        """`roost` is the address that the wing was enrolled at, or "" for a portal with a shared secret."""
        self.wing, self.roost = wing, identity.spelling(roost)
        self._passkeys = passkeys.Passkeys()
        # Handlers run on threads.
        self._passkeys_lock = threading.Lock()
        self._paid_until = 0.0
        self.direct = Direct(wing)
        assertion = {name: {"type": "string"} for name in _ASSERTION}
        begin = Tool(decision.GREETING, "Ask for a challenge.")
        finish = Tool(decision.GREETING, "Answer it, for a token.", assertion)
        wing.remote_offers = tools.OFFERS | {
            "passkey.auth.begin": Offer(begin, self._begin),
            "passkey.auth.finish": Offer(finish, self._finish),
            "webrtc.offer": self.direct.offer,
        }

    def caller(self, sender: Remote, token: object) -> Caller:
        """Only for now: a token expires, and a reload can revoke it."""
        return Caller(remote=replace(sender, roost=self.roost, verified=self.verifies(sender, token)))

    def verifies(self, sender: Remote, token: object) -> bool:
        config = self.wing.settings.config
        if not config.locked:
            return False
        with self._passkeys_lock:
            return self._passkeys.admits(config.lock, _client(sender), token)

    async def call(self, sender: Remote, token: object, tool: str, arguments: Result) -> Result:
        await self._keep_to_the_rate()
        return await self.wing.call(self.caller(sender, token), tool, arguments)

    async def record_refusal(self, sender: Remote, tool: object, target: str = "") -> None:
        """For what never became a call."""
        await self._keep_to_the_rate()
        caller = self.caller(sender, None)
        known = (*self.wing.remote_offers, envelopes.MCP)
        name = tool if isinstance(tool, str) and tool in known else "(invalid)"
        principal = decision.principal(self.wing.settings.rules, caller)
        entry = audit.Entry(principal, caller.actor, name, audit.digest({}), caller.isolation, target)
        is_content = envelopes.purpose(name) == "wing-control"
        await self.wing.record_refusal(caller, entry, self.wing.settings.rules.relay_denied and is_content)

    async def _keep_to_the_rate(self) -> None:
        """Each call costs a write to disk, even from someone whom a locked wing refuses."""
        now = time.monotonic()
        self._paid_until = max(self._paid_until, now) + 1 / _CALLS_A_SECOND
        wait = self._paid_until - now - _BURST / _CALLS_A_SECOND
        try:
            await asyncio.sleep(wait)
        except asyncio.CancelledError:
            # Or clients that came and went could put everyone's turn ever further off.
            self._paid_until -= 1 / _CALLS_A_SECOND
            raise

    def _begin(self, call: Call) -> Action:
        with self._passkeys_lock:
            return answer(self._passkeys.begin(call.settings.config.lock, _client(call.caller.remote)))

    def _finish(self, call: Call) -> Action:
        """Judged here and not in `perform`, so that the audit log says whether it passed."""
        lock, client = call.settings.config.lock, _client(call.caller.remote)
        with self._passkeys_lock:
            return answer({"auth_token": self._passkeys.finish(lock, client, call.arguments)})


def failure(error: Exception) -> dict[str, Any]:
    if isinstance(error, OSError):
        error = WtError(str(error))
    if not isinstance(error, WtError):
        _log.error("a call through the portal failed", exc_info=error)
        error = WtError("the wing failed; its log says why")
    code = next(code for kind, code in _CODES if isinstance(error, kind))
    if isinstance(error, passkeys.PasskeyError):
        code = error.code
    # Short enough for one message, even if JSON escapes every character.
    return {"error": code, "message": error.cause[:2000], **({"fix": error.fix[:500]} if error.fix else {})}


def _client(sender: Remote | None) -> passkeys.Client:
    assert sender
    return passkeys.Client(sender.user_id, sender.email, sender.key)
