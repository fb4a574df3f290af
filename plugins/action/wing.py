"""Checks a wing's files on the controller, and keeps its credentials apart from all that is shown."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..plugin_utils import wing
from ..plugin_utils.prepared import PreparedAction


class ActionModule(PreparedAction):
    _VALID_ARGS = frozenset({"users", "config", "clients", "egg", "agents", "credentials", "roost"})
    MODULE = "wt.fleet.wing"
    SHOWN = ("users", "roost", "org")

    def prepare(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        settings, payload = wing.prepare(arguments)
        return {"settings": settings, "payload": payload}
