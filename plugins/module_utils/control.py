"""Runs one of wt's controls as an Ansible module."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .host.control import Control
from .host.converge import Outcome, converge
from .host.system import Host, Refusal


def run_control(
    module: AnsibleModule,
    control: Control,
    settings: Callable[[Mapping[str, Any]], Mapping[str, Any]] = dict,
) -> None:
    """Converge and exit. settings turns the module's parameters into the control's, or raises Refusal."""

    def work(outcome: Outcome) -> None:
        converge(Host(), control, settings(module.params), check=module.check_mode, outcome=outcome)

    report(module, work)


def report(module: AnsibleModule, work: Callable[[Outcome], Mapping[str, Any] | None]) -> None:
    """Exit with what work added to the outcome, and with any further results that it returns."""
    outcome = Outcome()
    try:
        if os.geteuid() != 0:
            raise Refusal("this task has to run as root", "connect as an account that may use sudo")
        more = work(outcome) or {}
    except (Refusal, OSError) as error:
        module.fail_json(msg=str(error), **_result(module, outcome))
    else:
        module.exit_json(**{**_result(module, outcome), **more})


def _result(module: AnsibleModule, outcome: Outcome) -> dict[str, Any]:
    for warning in outcome.warnings:
        module.warn(warning)
    result = {
        "changed": bool(outcome.changes),
        "changes": [change.reason for change in outcome.changes],
        "inapplicable": outcome.inapplicable,
        "restart_required": outcome.restart_required,
    }
    if module._diff:
        result["diff"] = [
            {"before_header": c.subject, "after_header": c.subject, "before": c.before, "after": c.after}
            for c in outcome.changes
        ]
    return result
