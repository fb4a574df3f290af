"""The probes on an intact sandbox: what they report, and what they leave alone."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from wt.sandbox import launcher
from wt.verify import probes
from wt.verify.probe import NotApplicable, Probe
from wt.verify.site import Site

NEED_A_CGROUP = ("limits.cgroup", "limits.pids")


@pytest.mark.namespaces
def test_an_intact_sandbox_passes_with_a_baseline_each_and_nothing_is_left(check, home, monkeypatch):
    made = []

    def noting(make, name_of):
        def wrapper(*arguments, **keywords):
            made.append(name_of(result := make(*arguments, **keywords)))
            return result

        return wrapper

    monkeypatch.setattr(tempfile, "mkdtemp", noting(tempfile.mkdtemp, str))
    monkeypatch.setattr(tempfile, "NamedTemporaryFile", noting(tempfile.NamedTemporaryFile, lambda f: f.name))
    descriptors = len(os.listdir("/proc/self/fd"))
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    children_before = children.exists() and children.read_text()

    results = check(*probes.CLAIMS)

    assert len({results.pop(id).status for id in NEED_A_CGROUP}) == 1
    not_passed = {id: result for id, result in results.items() if result.status != "pass"}
    assert set(not_passed) <= {"proc.apparmor", "policy.ceiling", "syscall.foreign_abi"}, not_passed
    assert all(result.status == "n/a" and result.observed for result in not_passed.values())
    assert all(result.baseline for result in results.values() if result.status == "pass")
    assert len(made) > 3
    assert not [path for path in made if os.path.lexists(path)]
    assert not list(home.iterdir())
    assert len(os.listdir("/proc/self/fd")) == descriptors
    assert (children.exists() and children.read_text()) == children_before


COUNT_QUERIES = """
import socket, sys
from contextlib import suppress
from wt.sandbox.linux.network import bring_up_loopback
from wt.verify import runner

def queries():
    count = 0
    with suppress(BlockingIOError):
        while server.recv(512, socket.MSG_DONTWAIT):
            count += 1
    return count

bring_up_loopback()
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 53))
report = runner.verify(runner.suites("linux", ""), "linux", only=["net.allow_list", "net.private"])
print(report.counts["pass"], queries())
with suppress(OSError):
    socket.getaddrinfo("listed.invalid", 443)
print(queries() > 0)
"""


@pytest.mark.namespaces
def test_the_names_that_probes_get_through_the_proxy_cause_no_dns_query(tmp_path):
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:1 attempts:1\n")
    script = 'mount --bind "$0" /etc/resolv.conf && exec "$1" -c "$2"'
    result = subprocess.run(
        ["unshare", "-rnm", "sh", "-c", script, tmp_path / "resolv.conf", sys.executable, COUNT_QUERIES],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert result.stdout.split() == ["2", "0", "True"], result.stderr


@pytest.mark.parametrize(
    ("program", "observed", "fix"),
    [
        ("printf 'wt: no namespaces\\nfix: allow them\\n' >&2; exit 125", "no namespaces", "allow them"),
        ("exit 0", "the probe ended with status 0", "run `wt doctor`"),
        ("echo welcome", "something other than the probe wrote to its output", "run `wt doctor`"),
    ],
)
def test_when_no_egg_starts_nothing_passes(program, observed, fix, check, monkeypatch):
    monkeypatch.setattr(launcher, "argv", lambda _: ["sh", "-c", program])
    results = check(*probes.CLAIMS, skip=["proc.apparmor", "policy.ceiling", "syscall.foreign_abi"])
    assert {(each.status, each.observed, each.fix) for each in results.values()} == {("error", observed, fix)}


@pytest.fixture
def judge():
    """Judges a probe whose egg is the unsandboxed process itself."""
    with ExitStack() as stack:
        site = Site("linux", stack)
        site.egg = lambda _: site.outside
        yield lambda run: probes.judge(Probe("test.it", "a claim", run), site)


def test_only_a_listed_refusal_after_a_working_baseline_is_a_pass(judge):
    missing = judge(lambda trial: trial.refuses("read it", "find", "token", "/nonexistent"))
    assert missing.status == "error"
    assert "fails even without the sandbox" in missing.observed
    assert judge(lambda trial: trial.refused_inside("read it", "find", "token", "/usr")).status == "error"
    assert judge(lambda trial: None).status == "error"


def test_a_breach_stands_whatever_follows_it(judge):
    def run(trial):
        trial.refuses("read it", "find", trial.site.token, trial.site.path(".netrc"))
        raise NotApplicable("no more to try")

    result = judge(run)
    assert (result.status, result.observed) == ("fail", "read it: succeeded")
