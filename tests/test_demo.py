"""The steps of `make demo`, with a wt that only records what it is asked."""

import subprocess
from pathlib import Path

import pytest
import yaml

from wt.lab.vm import ACCOUNT

DEMO = Path(__file__).parents[1] / "scripts" / "demo.sh"
RECORDER = """#!/bin/sh
echo "$*" >>"$0.calls"
test "$*" != "$FAILING"
"""


@pytest.fixture
def demo(tmp_path):
    wt = tmp_path / "wt"
    wt.write_text(RECORDER)
    wt.chmod(0o755)

    def run(docker, failing=""):
        environment = {"PATH": "/usr/bin:/bin", "FAILING": failing}
        result = subprocess.run(["sh", DEMO, wt, docker], env=environment, capture_output=True, text=True)
        return result, (tmp_path / "wt.calls").read_text().splitlines()

    return run


@pytest.mark.parametrize(("docker", "accounts"), [("", []), ("0", []), ("1", [ACCOUNT])])
def test_the_account_may_use_docker_only_when_the_demo_proves_that_backend(demo, docker, accounts):
    result, calls = demo(docker)
    (provision,) = [call for call in calls if call.startswith("fleet provision")]
    variables = yaml.safe_load(provision.partition(" -e ")[2])
    assert variables.get("wt_docker_engine_users", []) == accounts
    assert variables["wt_docker"] == calls[-1].endswith("--backend docker") == bool(accounts)
    assert result.returncode == 0 and "The sandbox holds" in result.stdout


@pytest.mark.parametrize("proof", ["wt verify", "wt verify --backend docker"])
def test_a_proof_that_fails_fails_the_demo(demo, proof):
    result, _ = demo("1", failing=f"lab ssh demo-docker -- {proof}")
    assert result.returncode == 1 and "The sandbox holds" not in result.stdout
