"""An action that turns a role's variables into its module's options before it contacts the host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from .package import import_wt


class PreparedAction(ActionBase):
    MODULE: str
    SHOWN: tuple[str, ...] = ()

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            options = self.prepare(self._task.args)
            result = self._execute_module(self.MODULE, options, task_vars=task_vars)
            # For the role's later tasks, and from the controller, since a host must not choose them.
            return {**result, "chosen": {key: options["settings"].get(key, "") for key in self.SHOWN}}
        except import_wt("wt").WtError as error:
            raise AnsibleActionFail(str(error)) from None
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def prepare(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        raise NotImplementedError
