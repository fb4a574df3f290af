"""Checks a wing's files on the controller, and keeps its credentials apart from all that is shown."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from ..plugin_utils.wing import WtError, prepare


class ActionModule(ActionBase):
    _VALID_ARGS = frozenset({"users", "config", "clients", "egg", "agents", "credentials"})

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            settings, payload = prepare(self._task.args)
            arguments = {"settings": settings, "payload": payload}
            return self._execute_module("wt.fleet.wing", arguments, task_vars=task_vars)
        except WtError as error:
            raise AnsibleActionFail(str(error)) from None
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
