"""Fails if any host of the play has a misspelt `wt_` variable. It contacts none, and is to be run once."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils.package import import_wt


class ActionModule(ActionBase):
    _VALID_ARGS: frozenset[str] = frozenset()
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        assert task_vars is not None
        variables = import_wt("wt.fleet.variables")
        hosts = ((name, task_vars["hostvars"][name]) for name in task_vars["ansible_play_hosts_all"])
        try:
            variables.require_known(hosts, variables.known(Path(__file__).resolve().parents[2]))
        except import_wt("wt").WtError as error:
            return {"failed": True, "msg": str(error), "inventory_mistake": True}
        return {"changed": False}
