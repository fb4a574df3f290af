"""Checks a wing's files on the controller, and keeps its credentials apart from all that is shown."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.host_action import HostAction
from ..plugin_utils.wing import prepare


class ActionModule(HostAction):
    _VALID_ARGS = frozenset({"users", "config", "clients", "egg", "agents", "credentials", "roost"})

    def perform(self) -> dict[str, Any]:
        settings, payload = prepare(self._task.args)
        result = self.call("wt.fleet.wing", {"settings": settings, "payload": payload})
        # For the enrolment that follows, and from the controller, since a host must not choose them.
        return {**result, "chosen": {key: settings.get(key, "") for key in ("users", "roost", "org")}}
