"""The examples parse, and set only variables that a role or the playbook reads."""

import re
from pathlib import Path

import pytest
import yaml
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader

ROOT = Path(__file__).parents[2]


def known_variables():
    names = set(re.findall(r"\bwt_\w+", (ROOT / "playbooks/provision.yml").read_text())) | {"wt_users"}
    for path in ROOT.glob("roles/*/meta/argument_specs.yml"):
        names.update(yaml.safe_load(path.read_text())["argument_specs"]["main"].get("options", ()))
    return names


@pytest.mark.parametrize(("name", "hosts"), [("one-vm", 1), ("staged-fleet", 15), ("ci-runner", 1)])
def test_an_example_is_a_valid_inventory(name, hosts):
    inventory = InventoryManager(DataLoader(), [str(ROOT / "inventory" / f"{name}.yml")])
    assert len(inventory.hosts) == hosts
    assert inventory.groups["all"].vars["wt_docker"] is True
    used = {key for group in inventory.groups.values() for key in group.vars if key.startswith("wt_")}
    assert used <= known_variables()
