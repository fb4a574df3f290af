"""The sysctl applies at once, so one container of each kind meets all of its values."""

import json

import pytest

# (kernel.io_uring_disabled, kernel.io_uring_group). The account's own group is 1000.
HOSTS = [(0, -1), (1, 1000), (1, -1), (2, -1)]
PROGRAM = """
import json, subprocess, sys, wt
with wt.Container("project", config="ring.yaml") as box:
    for disabled, group in json.loads(sys.argv[1]):
        values = [f"kernel.io_uring_disabled={disabled}", f"kernel.io_uring_group={group}"]
        subprocess.run(["sudo", "sysctl", "-q", *values], check=True)
        box.run(sys.argv[2], shell=True)
"""


@pytest.fixture
def rings(host, ring_attempt):
    def run(policy):
        line = "mkdir -p project; echo %s > ring.yaml; PYTHONPATH=/opt/wt/current/lib python3 -c %s %s %s"
        return host.run(line, policy, PROGRAM, json.dumps(HOSTS), ring_attempt)

    return run


def test_without_the_opt_in_it_is_refused_whatever_the_host_allows(rings):
    result = rings("docker: {io_uring: false}")
    assert (result.stdout.split(), result.stderr) == (["EPERM"] * 4, "")


def test_with_it_the_host_decides_and_is_named(rings):
    result = rings("docker: {io_uring: true}")
    assert result.stdout.split() == ["made", "made", "EPERM", "EPERM"], result.stderr
    assert "+iouring" in result.stderr and "kernel.io_uring_disabled is 2" in result.stderr
