"""Checks a wing's files on the controller, and keeps its credentials apart from all that is shown."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.host_action import HostAction
from ..plugin_utils.wing import prepare


class ActionModule(HostAction):
    _VALID_ARGS = frozenset({"users", "config", "clients", "egg", "agents", "credentials"})

    def perform(self) -> dict[str, Any]:
        settings, payload = prepare(self._task.args)
        return self.call("wt.fleet.wing", {"settings": settings, "payload": payload})
