"""The policy's `fs` and `network` in a container, by real mounts."""

import os
import socket
import subprocess

import pytest

import wt
from tests.sandbox.eggs import eventually

pytestmark = pytest.mark.namespaces


def plant(path, text="secret"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name("new").write_text(text)
    path.with_name("new").replace(path)


def test_home_is_read_only_and_denied_paths_stay_hidden(container, home, workspace, sh):
    for name in (".ssh/id", ".netrc", ".wingthing/key"):
        plant(home / name)
    plant(home / ".ssh/known_hosts", "known")
    plant(home / "notes", "plain")
    (home / "shortcut").symlink_to("notes")
    os.mkfifo(home / "fifo")
    with container(fs=["ro:~"]) as box:
        plant(home / ".aws/credentials")
        plant(home / ".netrc")
        assert "secret" not in sh(box, "cd; cat .ssh/id .netrc .wingthing/key .aws/credentials")
        assert sh(box, "cd; cat shortcut .ssh/known_hosts; test -e fifo && echo fifo") == "plainknown"
        assert sh(box, "cd; touch new notes").count("Read-only") == 2
        assert sh(box, "touch made") == ""
    assert os.listdir(workspace) == ["made"]


def test_protections_in_the_workspace_hold_at_both_of_its_paths(container, workspace, sh):
    subprocess.run(["git", "init", "-q"], check=True)
    for name in (".env", "secrets/key", "frozen"):
        plant(workspace / name, "fixed" if name == "frozen" else "secret")
    before = set(os.listdir(workspace))
    rules = ["deny:./.env", "deny:./secrets", "deny:./absent", "deny-write:./frozen"]
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("host.sock")
        with container(fs=rules, docker={"work_dir": "/mnt/project"}) as box:
            assert sh(box, "pwd") == "/mnt/project"
            for place in ("/mnt/project", workspace):
                assert sh(box, f"cd {place}; cat .env; ls secrets; test -S host.sock; echo $?") == "1"
                assert sh(box, f"cd {place}; touch frozen .env .git/hooks/x").count("cannot") == 3
                sh(box, f"cd {place}; echo planted >> .git/config")
                assert "planted" not in (workspace / ".git/config").read_text()
                assert "busy" in sh(box, f"cd {place}; mv .git elsewhere")
    assert set(os.listdir(workspace)) == before | {"host.sock"}


@pytest.mark.parametrize("exists", [True, False])
def test_the_container_stops_when_a_protection_is_lost(container, workspace, exists):
    if exists:
        plant(workspace / ".env")
    with container(fs=["deny:./.env"]) as box:
        job = box.start(["sleep", "99"])
        plant(workspace / ".env")
        with pytest.raises(wt.WtError, match=r"stopped: .*\.env"):
            job.wait()


def test_a_protected_path_that_appears_is_reported(container, sh, capsys):
    with container() as box:
        sh(box, "echo 'network: all' > egg.yaml")
    assert "egg.yaml appeared during the run" in capsys.readouterr().err


def test_a_source_swapped_for_a_link_before_the_mount_is_noticed(container, engine, home):
    (home / "shared").mkdir()
    plant(home / ".ssh/id")

    def swap(_settings):
        (home / "shared").rename(home / "moved")
        (home / "shared").symlink_to(".ssh")

    engine.before_start = swap
    with pytest.raises(wt.EnforcementError, match=r"did not mount .*shared"), container(fs=["rw:~/shared"]):
        pass
    eventually(lambda: not engine.containers)


@pytest.mark.parametrize("denied", ["/etc/host.conf", "/usr/include"])
def test_a_daemon_that_ignores_a_mask_is_noticed(container, engine, denied):
    with container(fs=[f"deny:{denied}"]) as box:
        assert box.run(f"cat {denied} {denied}/*/*", shell=True, capture_output=True).stdout == b""
    engine.before_start = lambda settings: settings["HostConfig"]["MaskedPaths"].clear()
    with pytest.raises(wt.EnforcementError, match=f"did not mask {denied}"), container(fs=[f"deny:{denied}"]):
        pass


def test_a_jail_has_a_private_home(container, home, sh):
    plant(home / "notes")
    with container(fs=["deny:/", "ro:/usr", "ro:/bin", "ro:/etc"]) as box:
        assert sh(box, "cd; test -e notes || touch scratch && echo private") == "private"
    assert not (home / "scratch").exists()


def test_a_denied_path_of_the_image_is_hidden(container, sh):
    with container(fs=["deny:/usr/share", "deny:/etc/passwd-", "deny:/usr/bin/tac"]) as box:
        assert sh(box, "ls /usr/share; cat /usr/bin/tac") == ""


def test_closing_home_does_not_silence_the_report(container, home, sh, capsys):
    plant(home / ".claude.json", "old")
    with container(agent="claude") as box:
        sh(box, "echo 'network: all' > egg.yaml; chmod 0 ~")
    assert "egg.yaml appeared during the run" in capsys.readouterr().err


def test_only_a_declared_port_leads_out(container, sh):
    with socket.create_server(("127.0.0.1", 0)) as declared, socket.create_server(("127.0.0.1", 0)) as other:
        ports = [server.getsockname()[1] for server in (declared, other)]
        with container(network={"local_ports": ports[:1]}) as box:
            assert sh(box, f"bash -c 'echo hello > /dev/tcp/127.0.0.1/{ports[0]}'") == ""
            with declared.accept()[0] as connection:
                assert connection.recv(99) == b"hello\n"
            assert "refused" in sh(box, f"bash -c ': > /dev/tcp/127.0.0.1/{ports[1]}'")
            assert "403" in sh(box, "curl -sS https://unlisted.invalid")
            assert "unlisted.invalid" in sh(box, "git ls-remote git@unlisted.invalid:x 2>&1 | grep ^wt")


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"fs": ["rw:/usr"]}, "cannot write /usr"),
        ({"docker": {"work_dir": "/usr"}}, "cannot appear at /usr"),
        ({"docker": {"work_dir": "/tmp"}}, "cannot appear at /tmp"),
        ({"fs": ["deny-write:./link"]}, "cannot keep the link"),
    ],
)
def test_what_docker_cannot_enforce_is_refused(container, engine, workspace, policy, cause):
    plant(workspace / "target")
    (workspace / "link").symlink_to("target")
    with pytest.raises(wt.EnforcementError, match=cause), container(**policy):
        pass
    assert not engine.created
