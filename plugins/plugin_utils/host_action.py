"""The base of every action that runs a module on a host, which may be hostile."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from ..module_utils.host.system import Refusal
from .package import import_wt

WtError = import_wt("wt").WtError


class HostAction(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._variables = task_vars
        try:
            result = self.perform()
        except (WtError, Refusal, OSError) as error:
            raise AnsibleActionFail(str(error)) from None
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        # Facts outrank the inventory, so a host could choose which of the controller's files a later task
        # reads or writes. The only one kept is Ansible's own note of that host's Python.
        facts = result.pop("ansible_facts", None)
        if isinstance(facts, Mapping) and (python := facts.get("discovered_interpreter_python")):
            result["ansible_facts"] = {"discovered_interpreter_python": python}
        return result

    def perform(self) -> dict[str, Any]:
        raise NotImplementedError

    def call(self, module: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        result: dict[str, Any] = self._execute_module(module, dict(arguments), task_vars=self._variables)
        return result

    def upload(self, path: str, name: str) -> str:
        shell = self._connection._shell
        remote: str = shell.join_path(shell.tmpdir or self._make_tmp_path(), name)
        self._transfer_file(path, remote)
        return remote
