import os
import subprocess

import pytest

from wt._errors import WtError
from wt.fleet import collection
from wt.fleet.settings import Settings


def test_the_operators_own_choices_are_kept(tmp_path, monkeypatch):
    config = tmp_path / "ansible.cfg"
    config.write_text(f"[defaults]\nforks = 3\nstrategy = free\ncollections_path = {tmp_path}/theirs\n")
    monkeypatch.setenv("ANSIBLE_CONFIG", str(config))
    monkeypatch.delenv("ANSIBLE_COLLECTIONS_PATH", raising=False)
    environment = Settings().environment()
    assert "ANSIBLE_FORKS" not in environment
    assert environment["ANSIBLE_STRATEGY"] == "free"
    assert environment["ANSIBLE_COLLECTIONS_PATH"] == f"{collection.search_path()}:{tmp_path}/theirs"


def test_a_broken_ansible_cfg_is_named(workspace):
    (workspace / "ansible.cfg").write_text("no section\n")
    with pytest.raises(WtError, match=r"ansible\.cfg"):
        Settings()


def test_the_strict_ssh_works_in_a_run_that_another_run_started(monkeypatch):
    for name, value in Settings().environment().items():
        monkeypatch.setenv(name, value)
    command = ["ssh", "-G", "-F", os.devnull, "-o", "StrictHostKeyChecking=no", "127.0.0.1"]
    environment = os.environ | Settings().environment()
    effective = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=30).stdout
    assert "stricthostkeychecking true" in effective.splitlines()
