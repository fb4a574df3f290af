"""The names and limits that a client, the relay and a wing share. docs/protocol.md gives their meaning."""

from __future__ import annotations

import json
import re
from typing import Any

from wt._errors import WtError

Envelope = dict[str, Any]

VERSION = 1
WING_PATH = "/ws/wing"
CLIENT_PATH = "/ws/relay"
WINGS_PATH = "/api/wings"
LOCAL_USER = "local"
ID = re.compile(r"[A-Za-z0-9._-]{1,128}")

REGISTER = "wing.register"
REGISTERED = "registered"
CLIENT_CLOSED = "client.closed"
NOT_FROM_CLIENTS = (REGISTER, REGISTERED, CLIENT_CLOSED)

CLOSE_BAD_ENVELOPE = 4400
CLOSE_SIGNED_OUT = 4401
CLOSE_NO_WING = 4404
CLOSE_REPLACED = 4409
CLOSE_TOO_SLOW = 4429

LARGEST_ENVELOPE = 64 << 10
ENVELOPES_A_SECOND = 2000
MOST_QUEUED = 16 << 20
MOST_CHANNELS_EACH = 64

TUNNEL = "wt-tunnel"
PTY = "wt-pty"
MCP = "wt-mcp"
_PURPOSES = {
    "wing.info": "wing-discovery",
    "webrtc.offer": "webrtc-signal",
    "passkey.auth.begin": "passkey-auth",
    "passkey.auth.finish": "passkey-auth",
}
# Made once: json.dumps would make one for each keystroke.
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class RejectedError(WtError):
    """The other side, or the relay, broke the protocol."""


def purpose(inner_type: str) -> str:
    return _PURPOSES.get(inner_type, "wing-control")


def encode(fields: Envelope) -> str:
    return _ENCODER.encode(fields)


def parse_object(text: str | bytes) -> dict[str, Any]:
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        raise RejectedError("a message is not JSON") from None
    if not isinstance(fields, dict):
        raise RejectedError("a message is not a JSON object")
    return fields
