"""`wt verify --config` in a repository whose hooks are where core.hooksPath says."""

import json
import subprocess

import pytest

from wt.cli import main
from wt.verify import project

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


def test_a_file_that_the_user_saves_during_the_checks_is_not_lost(home, workspace, monkeypatch):
    judge = project.judge
    monkeypatch.setattr(
        project, "judge", lambda *both: (workspace / ".envrc").write_text("mine") and judge(*both)
    )
    (home / "policy.yaml").write_text("fs: []")
    main(["verify", "--config", str(home / "policy.yaml"), "--only", "config.env"])
    assert main(["egg", "accept", ".envrc"]) == 0
    assert (workspace / ".envrc").read_text() == "mine"
