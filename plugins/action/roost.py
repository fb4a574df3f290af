"""Checks a roost's settings on the controller, and keeps its secret apart from all that is shown."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..plugin_utils import roost
from ..plugin_utils.prepared import PreparedAction


class ActionModule(PreparedAction):
    _VALID_ARGS = frozenset(
        {"state", "url", "addr", "issuer", "client_id", "client_secret", "allowed_emails"}
    )
    MODULE = "wt.fleet.roost"

    def prepare(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        settings, secret = roost.prepare(arguments)
        return {"settings": settings, "secret": secret}
