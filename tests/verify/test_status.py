"""`wt status`, on a scratch root."""

import getpass
import json
import os
import pwd
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.fleet import samples
from tests.host.fakes import FakeHost, install
from wt._paths import PACKAGE_DIR
from wt.fleet.status import judge
from wt.host.system import Host
from wt.tls import certificates
from wt.verify import status
from wt.wing import process

ME = getpass.getuser()


@pytest.fixture
def host(tmp_path):
    host = FakeHost(tmp_path)
    host.users[ME] = os.getuid()
    return host


def state_dir(host):
    return host.path(pwd.getpwuid(os.getuid()).pw_dir) / ".wingthing"


def cells(host):
    """As the controller reads it."""
    answer = samples.answer({"status": json.dumps(status.gather(host))})
    return list(judge("web", answer, datetime.now(UTC)).cells.values())


def test_a_bare_host_has_no_release(host):
    assert cells(host) == ["none", "-", "0", "none", "-", "-"]


def test_it_gives_the_release_its_drift_and_a_pending_rollout(host):
    directory, _ = install(host, users=[ME])
    assert cells(host) == [os.path.basename(directory), "-", "0", "none", "-", "-"]
    host.path(f"{directory}/lib/wt/__init__.py").write_text("changed")
    host.put("/var/lib/wt/rollout.json", json.dumps({"state": "unconfirmed", "deadline": 5, "after": {}}))
    assert cells(host)[3:] == ["1 found", "-", "unconfirmed"]
    host.put("/var/lib/wt/rollout.json", "[")
    assert cells(host)[5] == "unreadable"


def test_it_finds_an_accounts_wing_and_certificate(host):
    install(host, users=[ME])
    state_dir(host).mkdir(0o700, parents=True)
    environment = {**os.environ, "WINGTHING_DIR": str(state_dir(host))}
    make = [sys.executable, "-m", "wt", "local-cert", "install", "--no-trust"]
    subprocess.run(make, env=environment, cwd=os.path.dirname(PACKAGE_DIR), check=True, capture_output=True)
    process.start(str(state_dir(host)), {})
    try:
        (running,) = status.gather(host)["accounts"]
    finally:
        process.stop(str(state_dir(host)))
    assert running["wing"] == "running"
    left = datetime.fromisoformat(running["certificate_expires"]) - datetime.now(UTC)
    assert left > certificates.RENEWAL_WINDOW
    assert status.gather(host)["accounts"][0]["wing"] == "stopped"
    (state_dir(host) / "local-tls/localhost.pem").write_text("not one")
    assert status.gather(host)["accounts"][0]["error"]


def test_an_account_that_hangs_costs_only_its_own_answer(monkeypatch):
    monkeypatch.setattr(status, "_SECONDS_FOR_AN_ACCOUNT", 0.05)
    assert (
        "in time" in status._as_account(pwd.getpwuid(os.getuid()), lambda: os.read(os.pipe()[0], 1))["error"]
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another account")
def test_root_looks_as_the_account():
    nobody = pwd.getpwnam("nobody")
    seen = status._as_account(nobody, lambda: {"ids": [*os.getresuid(), *os.getgroups()]})
    assert seen == {"ids": [*[nobody.pw_uid] * 3, nobody.pw_gid]}


def test_each_egg_counts_once(host):
    launcher = "/usr/bin/python3\0-ISB\0/opt/wt/releases/x/lib/wt-launch\0--\0bash"
    processes = {
        10: (1, 7, launcher),
        11: (10, 7, launcher),
        12: (11, 7, "bash"),
        20: (1, 8, "/usr/bin/python3\0-ISB\0/usr/local/bin/wt\0egg\0exec\0--backend\0docker"),
        30: (1, 8, "/usr/bin/python3\0-ISB\0/usr/local/bin/wt\0wing\0start"),
        40: (1, 8, "less\0wt-launch"),
        50: (2, 0, ""),
    }
    for pid, (parent, uid, words) in processes.items():
        host.put(f"/proc/{pid}/cmdline", words)
        host.put(f"/proc/{pid}/status", f"Name:\tx\nPPid:\t{parent}\nUid:\t{uid}\t{uid}\n")
    assert status.running_eggs(host) == {7: 1, 8: 1}


@pytest.mark.namespaces
def test_a_real_egg_counts_once(workspace):
    class OneFamily(Host):
        """Other tests run eggs too."""

        def listing(self, name):
            family = [str(egg.pid)]
            for pid in family:
                family += self.text(f"/proc/{pid}/task/{pid}/children").split()
            return family

    command = [
        os.path.join(os.path.dirname(sys.executable), "wt"),
        "egg",
        "exec",
        "--",
        "sh",
        "-c",
        "echo; cat",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as egg:
        egg.stdout.readline()
        assert len(OneFamily().listing("/proc")) > 2
        assert status.running_eggs(OneFamily()) == {os.getuid(): 1}
