"""An envelope as the text of a frame. Each keystroke is encoded and parsed four times, hence orjson."""

from __future__ import annotations

from collections.abc import Callable

import orjson

from wt.tunnel.envelopes import Envelope, RejectedError

encode: Callable[[Envelope], bytes] = orjson.dumps


def parse(text: bytes) -> Envelope:
    try:
        envelope = orjson.loads(text)
    except ValueError:
        raise RejectedError("a message is not JSON") from None
    if type(envelope) is not dict or type(envelope.get("type")) is not str:
        raise RejectedError("a message is not a JSON object with a type")
    return envelope
