"""Runs the modules that need nothing from the controller. meta/runtime.yml routes them here."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.host_action import HostAction


class ActionModule(HostAction):
    def perform(self) -> dict[str, Any]:
        return self.call(self._task.action, self._task.args)
