"""A host that the first release provisioned, with that release's own code writing, applying and judging."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.host.fleet_fakes import FleetHost
from tests.host.test_rollout import NEW, no_waiting, roll, roll_back, while_unconfirmed  # noqa: F401
from wt.host import applier, cgroups, release, switch
from wt.host.findings import provisioned
from wt.host.wing_service import _UnitFile

FIRST_RELEASE = "2a96d26"


class FirstHost(FleetHost):
    def first(self, action, *more, stdin=""):
        script = Path(__file__).with_name("first_release.py")
        command = [sys.executable, "-SP", script, action, self.root, *more]
        environment = {"PYTHONPATH": str(self.root.with_name("first"))}
        run = subprocess.run(
            command, input=stdin, env=environment, stdout=subprocess.PIPE, text=True, check=True
        )
        return run.stdout

    def findings(self):
        if self.path(f"{release.CURRENT}/lib/wt/flaw.py").exists():
            return super().findings()
        return json.loads(self.first("inspect"))

    def apply(self, library, request):
        if self.path(f"{library}/wt/flaw.py").exists():
            return super().apply(library, request)
        return self.first("apply", applier.__file__, stdin=request)


@pytest.fixture
def host(tmp_path, while_unconfirmed):  # noqa: F811
    command = ["git", "archive", FIRST_RELEASE, "wt", "tests/host/fakes.py"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    for name in ("first", "root"):
        (tmp_path / name).mkdir(0o755)
    subprocess.run(["tar", "-x", "-C", tmp_path / "first"], input=archive.stdout, check=True)
    host = FirstHost(tmp_path.resolve() / "root")
    host.first("provision")
    return host


def test_it_rolls_out_and_comes_back_as_that_release_expects(host, monkeypatch):
    old, old_state = provisioned(host), host.state()
    # As if this release worded a file differently, and had a resource of a kind that the first never knew.
    monkeypatch.setattr(cgroups, "_DROP_IN", f"# Reworded.\n{cgroups._DROP_IN}")
    requirements = cgroups.Cgroups.requirements

    def with_a_new_kind(control, host, settings):
        first, *rest = requirements(control, host, settings)
        first.resources.append(_UnitFile.containing(host, "/etc/systemd/system/novel@.service", ""))
        return [first, *rest]

    monkeypatch.setattr(cgroups.Cgroups, "requirements", with_a_new_kind)

    assert roll(host, "leaks", **NEW).state == "reverted"
    assert (switch.read(host).problems, host.state()) == ([], old_state)
    assert roll(host, "new", **NEW).state == "confirmed"
    assert host.path("/etc/systemd/system/novel@.service").exists()
    assert roll_back(host).state == "confirmed"
    assert (provisioned(host), host.state()) == (old, old_state)
