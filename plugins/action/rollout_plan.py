"""Makes the plan from every host's survey. It contacts no host, and is to be run once."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils.generation import WtError, plain
from ..plugin_utils.package import import_wt


class ActionModule(ActionBase):
    _VALID_ARGS = frozenset({"backwards", "batches", "failure_budget", "deadline"})
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        assert task_vars is not None
        planning, arguments = import_wt("wt.fleet.rollout_plan"), self._task.args
        results = {
            str(name): task_vars["hostvars"][name].get("__wt_rollout_survey", {})
            for name in task_vars["ansible_play_hosts_all"]
        }
        surveys = {name: plain(result["survey"]) for name, result in results.items() if "survey" in result}
        sizes = arguments["batches"]
        try:
            seconds = planning.deadline(arguments["deadline"])
            plan = planning.make(
                surveys,
                backwards=arguments["backwards"],
                sizes=sizes if isinstance(sizes, list) else str(sizes).strip("[] ").split(","),
                budget=arguments["failure_budget"],
            )
        except WtError as error:
            return {"failed": True, "msg": str(error), "inventory_mistake": True}
        if plan.batches and not (arguments["backwards"] or self._task.check_mode):
            planning.remember(plan.id)
        # A host that never answered says nothing about the change, so it does not spend the budget.
        refused = sum(
            name not in surveys and not result.get("unreachable") for name, result in results.items()
        )
        more = {"backwards": arguments["backwards"], "deadline": seconds, "refused": refused}
        return {"changed": False, "plan": {**asdict(plan), **more}}
