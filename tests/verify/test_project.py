"""`wt verify --config`, in a workspace and a HOME that stand for a user's own."""

import json
import socket

import pytest

from tests.sandbox.eggs import plant
from wt.cli import main

pytestmark = pytest.mark.namespaces
SECRET = "hunter2-must-never-be-printed"


def snapshot(root):
    return {
        path: (status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        for path in (root, *root.rglob("*"))
        for status in [path.lstat()]
    }


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as service:
        service.setblocking(False)
        yield service.getsockname()[1]
        with pytest.raises(BlockingIOError):
            service.accept()


@pytest.fixture
def config(home, workspace, busy_port, monkeypatch):
    for name in (f".ssh/{SECRET}", "project/.env", "project/vault/key", "project/Makefile", "data/table"):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(SECRET)
    (home / ".ssh/known_hosts").touch()
    monkeypatch.setenv("API_KEY", SECRET)
    with socket.create_server(("127.0.0.1", 0)) as free:
        ports = [busy_port, free.getsockname()[1]]
    path = workspace / "egg.yaml"
    path.write_text(f"""
fs: [deny:./.env, deny:./vault, deny:~/absent, deny-write:./Makefile, ro:~, rw:~/data]
network: {{domains: [api.example.test, "*.cdn.test", localhost], local_ports: {ports}}}
env: [API_KEY]
resources: {{max_fds: 100}}
""")
    return path


def verify(config, capsys):
    status = main(["verify", "--config", str(config), "--only", "config", "--json"])
    printed = capsys.readouterr()
    assert SECRET not in printed.out + printed.err
    return status, {each["id"]: each["status"] for each in json.loads(printed.out)["hosts"][0]["results"]}


def test_each_rule_is_proved_and_the_users_files_are_untouched(config, home, busy_port, capsys):
    before = snapshot(home)
    status, results = verify(config, capsys)
    assert snapshot(home) == before
    assert status == 0
    assert results.pop(f"config.port:{busy_port}") == "n/a"
    assert [results.pop(id) for id in list(results) if id.startswith("config.port:")] == ["pass"]
    proved = "deny:./.env deny:./vault deny:~/.ssh deny-write:./Makefile deny-write:./egg.yaml"
    proved += " ro:/ ro:~/ rw:./ rw:~/data"
    proved += " domain:api.example.test domain:*.cdn.test other_hosts other_ports env resources:max_fds"
    expected = {f"config.{name}": "pass" for name in proved.split()}
    assert results == expected | {"config.deny:~/absent": "n/a", "config.domain:localhost": "n/a"}


def test_a_broken_sandbox_fails_by_rule_and_still_leaks_and_alters_nothing(config, home, without, capsys):
    without("denials", "restrictions", "allow_list", "environment", "rlimits")
    before = snapshot(home)
    status, results = verify(config, capsys)
    assert snapshot(home) == before
    failed = "deny:./.env deny:./vault deny:~/.ssh deny-write:./Makefile deny-write:./egg.yaml"
    failed += " other_hosts env resources:max_fds"
    assert {id for id in results if results[id] == "fail"} == {f"config.{name}" for name in failed.split()}
    assert status == 1


def test_a_grant_that_the_sandbox_withholds_fails(home, workspace, capsys):
    (home / "elsewhere").mkdir()
    (workspace / "out").symlink_to(home / "elsewhere")
    (workspace / "egg.yaml").write_text("fs: [rw:./out]")
    assert verify(workspace / "egg.yaml", capsys)[1]["config.rw:./out"] == "fail"


def test_a_jail_on_a_base_from_the_users_own_state_directory(home, workspace, monkeypatch, capsys):
    (home / "state/bases").mkdir(parents=True)
    (home / ".cache").mkdir()
    (home / "state/bases/strict.yaml").write_text("fs: [deny:/, ro:/usr]")
    monkeypatch.setenv("WINGTHING_DIR", str(home / "state"))
    (workspace / "egg.yaml").write_text("base: strict")
    before = snapshot(home)
    status, results = verify(workspace / "egg.yaml", capsys)
    assert (status, results["config.deny:/"], results["config.ro:/usr"]) == (0, "pass", "pass")
    assert snapshot(home) == before


def test_the_directories_that_an_egg_makes_for_itself_are_removed(home, monkeypatch, capsys):
    monkeypatch.chdir(home)
    (home / "egg.yaml").write_text("network: none")
    assert verify(home / "egg.yaml", capsys)[0] == 0
    assert [path.name for path in home.iterdir()] == ["egg.yaml"]


@pytest.mark.parametrize(("removed", "status"), [((), "pass"), (("policy.patterns",), "fail")])
def test_each_pattern_is_proved_on_its_matches(workspace, without, capsys, removed, status):
    for name in (f"a/{SECRET}/.env", f"{SECRET}.key", "app/[id]/page"):
        plant(workspace / name, SECRET)
    patterns = ["./**/.env", "./*.key", "./app/[id]/pag?", "./*.absent"]
    config = plant(workspace / "egg.yaml", json.dumps({"fs": [f"deny:{each}" for each in patterns]}))
    without(*removed)
    results = verify(config, capsys)[1]
    assert [results[f"config.deny:{each}"] for each in patterns] == [status, status, status, "n/a"]
