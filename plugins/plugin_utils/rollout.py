"""What the controller's halves of the rollout module share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.host.system import Refusal
from .package import import_wt

WtError = import_wt("wt").WtError


class HostFailed(Exception):
    def __init__(self, result: dict[str, Any]) -> None:
        super().__init__(result.get("msg"))
        self.result = result


class RolloutAction(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._variables = task_vars
        try:
            return self.work(self._task.args)
        except HostFailed as failure:
            return failure.result
        except (WtError, Refusal, OSError) as error:
            return {"failed": True, "msg": str(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def work(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def ask(self, step: str, **arguments: Any) -> dict[str, Any]:
        result: dict[str, Any] = self._execute_module(
            "wt.fleet.rollout", {"step": step, **arguments}, task_vars=self._variables
        )
        if result.get("failed"):
            raise HostFailed(result)
        return result
