import pytest

from wt.verify import probes
from wt.verify.model import Request

pytestmark = pytest.mark.namespaces

IDS = ("git.config", "git.denied", "git.worktrees")


def test_the_probes_pass_on_each_backend(flags, home):
    results = probes.run(Request(backend="docker" if flags else "linux", wanted=frozenset(IDS)))
    assert {result.id: result.status for result in results} == dict.fromkeys(IDS, "pass"), results
