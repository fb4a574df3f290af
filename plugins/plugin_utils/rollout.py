"""What the controller's halves of the rollout module share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .host_action import HostAction


class HostFailed(Exception):
    def __init__(self, result: dict[str, Any]) -> None:
        super().__init__(result.get("msg"))
        self.result = result


class RolloutAction(HostAction):
    def perform(self) -> dict[str, Any]:
        try:
            return self.work(self._task.args)
        except HostFailed as failure:
            return failure.result

    def work(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def ask(self, step: str, **arguments: Any) -> dict[str, Any]:
        result = self.call("wt.fleet.rollout", {"step": step, **arguments})
        if result.get("failed"):
            raise HostFailed(result)
        return result
