"""What a host's modules answer must not steer the controller, or hide what became of other hosts."""

import contextlib
from types import SimpleNamespace

from plugins.action import rollout_survey, rollout_switch
from tests.host.fleet_fakes import PROOF, generation
from wt.fleet.outcome import Outcome


def action(module, **methods):
    made = object.__new__(module.ActionModule)
    vars(made).update(methods, _task=SimpleNamespace(check_mode=False))
    return made


def test_a_host_cannot_name_a_file_for_the_controller_to_upload(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("of the controller")
    old, new = generation("a" * 16), generation("b" * 16)
    said = {
        "python": "3.13",
        "machine": "x86_64",
        "installed": [],
        "images": [],
        "pending": None,
        "current": new,
        "rollout": {"before": old, "after": new},
        "free": [["/", 1 << 40]] * 2,
        "credentials": "",
        "secret": "",
        "image": str(secret),
        "bundle": {"path": str(secret), "sha256": ""},
    }
    survey = action(rollout_survey, ask=lambda step: {"host": said}).work({"roles": {}, "proof": PROOF})
    uploads, steps = [], []
    mover = action(
        rollout_switch,
        ask=lambda step, **_: steps.append(step) or {},
        _upload=lambda path, name: uploads.append(path),
    )
    with contextlib.suppress(KeyError):  # Ansible fails the host, which gave no serial.
        mover.work({**survey, "id": "1", "backwards": True, "deadline": 10, "credentials": {}})
    assert (uploads, steps) == ([], ["begin"])


def test_a_host_cannot_pass_its_failure_off_as_a_mistake_in_the_inventory():
    outcome = Outcome(check=False)
    result = {"failed": True, "inventory_mistake": True, "msg": "nothing ran"}
    data = {"host": "a", "task": "t", "task_action": "wt.fleet.rollout_switch", "res": result}
    outcome.add({"event": "runner_on_failed", "event_data": data})
    totals = {"processed": {"a": 1}, "failures": {"a": 1}, "dark": {}}
    outcome.add({"event": "playbook_on_stats", "event_data": totals})
    assert outcome.exit_status(2) == 1
