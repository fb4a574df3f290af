"""Checks a roost's settings on the controller, and keeps its secret apart from all that is shown."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.host_action import HostAction
from ..plugin_utils.roost import prepare


class ActionModule(HostAction):
    _VALID_ARGS = frozenset(
        {"state", "url", "addr", "issuer", "client_id", "client_secret", "allowed_emails"}
    )

    def perform(self) -> dict[str, Any]:
        settings, secret = prepare(self._task.args)
        return self.call("wt.fleet.roost", {"settings": settings, "secret": secret})
