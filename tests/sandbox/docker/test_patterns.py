import pytest

from tests.sandbox.eggs import eventually
from wt import WtError
from wt.verify import runner

pytestmark = pytest.mark.namespaces


def test_matches_are_hidden_and_a_new_one_stops_the_container(container, sh, workspace):
    (workspace / "a").mkdir()
    for name in ("a/.env", "a/open", "b.key"):
        (workspace / name).write_text(name)
    with container(fs=["deny:./**/.env", "deny:./*.key"]) as box:
        assert sh(box, "cat a/.env a/open b.key 2>/dev/null") == "a/open"
        (workspace / ".env").write_text("later")
        with pytest.raises(WtError, match=r"\.env has been created"):
            eventually(lambda: sh(box, "echo running") == "")


def test_the_probes_of_a_projects_policy_pass():
    only = [f"policy.{name}" for name in ("patterns", "own_rules", "subdirectory", "remembered")]
    report = runner.verify(runner.suites("docker", ""), "docker", only=only, skip=(), config="")
    assert {result.id: result.status for result in report.results} == dict.fromkeys(only, "pass"), report
