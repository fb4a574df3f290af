"""JSON that an egg may have written. Imported only when a file has changed."""

from __future__ import annotations

import json
from typing import Any


def parse(content: bytes | None) -> Any:
    """None unless it is JSON that means the same to every parser."""
    try:
        return json.loads((content or b"").decode(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        return None


def render(document: Any) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"


def as_line(document: Any) -> bytes:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def at(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(document := dict(pairs)) != len(pairs):
        raise ValueError("a key is repeated")
    return document
