import os

import pytest

from tests.host.fleet_fakes import FleetHost
from tests.host.test_rollout import NEW, begin, no_waiting, roll, while_unconfirmed  # noqa: F401
from wt.host.converge import Outcome
from wt.host.removal import remove
from wt.host.system import Refusal

# Packages stay, with what installing them did. A user manager stops by itself.
STAYS = (
    "/var/lib/dpkg/",
    "/usr/sbin/apparmor_parser",
    "/sys/fs/cgroup/user.slice/",
    "/etc/systemd/system/sysinit",
)


@pytest.fixture
def host(tmp_path, while_unconfirmed):  # noqa: F811
    (tmp_path / "root").mkdir(0o755)
    host = FleetHost(tmp_path.resolve() / "root")
    host.put("/etc/wt/policy.yaml", "# by hand\n")
    host.put("/home/alice/.wingthing/wing_key", "key")
    host.found = host.state()
    roll(host, "new", **NEW)
    return host


def removed(host, *, purge=False, check=False):
    outcome = Outcome()
    remove(host, outcome, purge=purge, check=check)
    return [change.reason for change in outcome.changes]


def left(host):
    assert not [
        path
        for path in host.root.rglob("*")
        if path.is_dir() and "wt" in path.name and path != host.path("/etc/wt")
    ]
    return {name: state for name, state in host.state().items() if not name.startswith(STAYS)}


def test_what_was_there_comes_back_and_keys_stay(host):
    assert removed(host)
    assert left(host) == host.found
    assert removed(host) == []


def test_check_mode_names_the_keys_that_would_go_and_changes_nothing(host):
    before = host.snapshot()
    assert "~alice/.wingthing is deleted, with its keys" in removed(host, purge=True, check=True)
    assert host.snapshot() == before


def test_purging_deletes_the_state_and_nothing_beside_it(host):
    host.put("/home/alice/notes", "")
    removed(host, purge=True)
    assert host.listing("/home/alice") == ["notes"]


def test_another_programs_file_beside_the_journal_stays(host):
    host.put("/var/lib/wt/theirs", "")
    removed(host)
    assert host.listing("/var/lib/wt") == ["theirs"]


def test_purging_follows_no_link(host):
    host.path("/home/alice/.wingthing").rename(host.path("/home/alice/dotfiles"))
    host.path("/home/alice/.wingthing").symlink_to("dotfiles")
    assert not [change for change in removed(host, purge=True) if change.startswith("~")]
    assert host.text("/home/alice/.wingthing/wing_key") == "key"


def test_a_host_that_lost_its_journal_is_not_called_clean(host):
    host.path("/var/lib/wt").rename(host.path("/var/lib/elsewhere"))
    with pytest.raises(Refusal, match="is not known"):
        removed(host)


def test_another_programs_directory_of_the_same_name_stays(host):
    removed(host)
    host.put("/var/lib/wt/data", "not ours")
    assert (removed(host), host.listing("/var/lib/wt")) == ([], ["data"])


def test_a_removal_that_is_killed_at_any_step_can_be_run_again(host):
    victims = host.at_each_step(lambda: removed(host))
    assert len(victims) > 5
    for victim in victims:
        removed(victim)
        assert left(victim) == host.found, victim.root


@pytest.mark.parametrize(
    ("words", "is_egg"),
    [
        (["/usr/bin/python3", "-ISB", "{}/lib/wt-launch", "--", "sh"], True),
        (["/usr/bin/python3", "-I", "-c", "from wt.terminal.holder import main", "{}/lib"], True),
        (["/usr/bin/python3", "-ISB", "/usr/local/bin/wt", "egg", "exec"], True),
        (["/usr/bin/python3", "-ISB", "{}/bin/wt", "wing", "start"], False),
        (["/usr/bin/python3", "-ISB", "/usr/local/bin/wt", "wing", "start", "--foreground"], True),
        (["less", "{}/lib/wt-launch"], False),
    ],
)
def test_running_eggs_stop_a_removal(host, words, is_egg):
    host.put(
        "/proc/77/cmdline", "\0".join(words).format("/opt/wt/" + os.readlink(host.path("/opt/wt/current")))
    )
    host.put("/proc/77/cgroup", "0::/" + ("a.scope" if "--foreground" in words else "wt-wing@alice.service"))
    host.put("/proc/77/stat", "77 (a) b) " + "0 " * 30)
    if is_egg:
        with pytest.raises(Refusal, match="are running here, as process 77"):
            removed(host)
    else:
        removed(host)
    assert host.path("/opt/wt").exists() == is_egg


def test_a_provisioned_roost_does_not_stop_a_removal(host):
    host.put("/proc/77/cmdline", "/usr/bin/python3\0-ISB\0/usr/local/bin/wt\0roost\0start")
    host.put("/proc/77/cgroup", "0::/system.slice/wt-roost.service")
    host.put("/proc/77/stat", "77 (a) b) " + "0 " * 30)
    assert removed(host)


def test_a_pending_switch_stops_a_removal(host):
    begin(host, "newer")
    with pytest.raises(Refusal, match="is working on this host"):
        removed(host, check=True)
