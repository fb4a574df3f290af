"""`wt verify --config` in a repository whose hooks are where core.hooksPath says."""

import json
import subprocess

import pytest

from wt.cli import main

pytestmark = pytest.mark.namespaces


@pytest.mark.parametrize(
    ("rules", "then", "status"),
    [("[]", "true", "pass"), ("['rw:./hooks']", "true", "fail"), ("[]", "git add hooks", "n/a")],
)
def test_the_real_hooks_are_checked(home, workspace, capsys, rules, then, status):
    script = f"git init -q; mkdir hooks; touch hooks/pre-commit; git config core.hooksPath hooks; {then}"
    subprocess.run(["sh", "-ec", script], check=True)
    (home / "policy.yaml").write_text(f"fs: {rules}")
    main(["verify", "--config", str(home / "policy.yaml"), "--only", "config.git_hooks", "--json"])
    [result] = json.loads(capsys.readouterr().out)["hosts"][0]["results"]
    assert result["status"] == status, result
