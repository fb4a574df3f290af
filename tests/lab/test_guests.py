"""Our own images, really booted."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from wt.lab import image, qemu, vm
from wt.lab.recipe import Recipe

pytestmark = [pytest.mark.vm, pytest.mark.timeout(1800), pytest.mark.usefixtures("cache")]

IDENTITY = "hostname; cat /etc/machine-id; cut -d' ' -f2 /etc/ssh/*.pub .ssh/authorized_keys"


@pytest.fixture
def shell(lab):
    return lambda name, line, **options: lab("ssh", name, "--", line, **options).stdout.split()


def journal_works(shell):
    mark = f"mark-{time.time_ns()}"
    return mark in shell("one", f"logger {mark}; sudo sh -c 'journalctl --sync; journalctl -b -o cat -t lab'")


def login_with(name, option):
    config = vm.directory_of(name) / "ssh_config"
    changed = config.with_name("changed_config")
    kept = [line for line in config.read_text().splitlines() if line.split()[0] != option.split()[0]]
    changed.write_text("\n".join([*kept, option]))
    return subprocess.run(["ssh", "-F", changed, name, "true"], capture_output=True, text=True, input="")


def test_two_vms_of_one_image_share_no_identity(lab, shell, qemus, tmp_path):
    lab("up", "one", "two")
    one, two = shell("one", IDENTITY), shell("two", IDENTITY)
    assert (one[0], two[0], len({*one, *two})) == ("one", "two", 8)

    built = image.ensure(Recipe.choose())
    assert "Permission denied" in login_with("one", f'IdentityFile "{built}/login_key"').stderr
    (tmp_path / "pin").write_text(f"one {(built / 'host_key.pub').read_text()}")
    assert "Host key verification failed" in login_with("one", f"UserKnownHostsFile {tmp_path}/pin").stderr

    inventory = lab("inventory", "two").stdout.removesuffix("\n")
    ansible = [
        Path(sys.executable).with_name("ansible"),
        "-i",
        inventory,
        "all",
        "-bm",
        "raw",
        "-a",
        "whoami",
    ]
    careless = os.environ | {"ANSIBLE_HOST_KEY_CHECKING": "False", "ANSIBLE_SSH_ARGS": "-C"}
    assert "root" in subprocess.run(ansible, env=careless, capture_output=True, text=True, input="").stdout
    (vm.directory_of("two") / "known_hosts").write_text("")
    assert subprocess.run(ansible, env=careless, capture_output=True, input="").returncode == 4

    lab("down")
    assert qemus() == []


def test_a_vm_through_restore_reboot_and_a_stop(lab, shell):
    lab("up", "one")
    identity = shell("one", IDENTITY)
    assert shell("one", "id -un; cat; exit 7", input="typed", status=7) == ["lab", "typed"]
    assert journal_works(shell)

    lab("snapshot", "one", "clean")
    shell("one", "touch later")
    time.sleep(10)
    lab("restore", "one", "clean")
    earliest = time.time()
    clock, boot = shell("one", "test ! -e later && date +%s && cat /proc/sys/kernel/random/boot_id")
    assert earliest - 3 < int(clock) < time.time() + 3

    lab("reboot", "one")
    *kept, state, new_boot = shell(
        "one", f"{IDENTITY}; systemctl is-system-running; cat /proc/sys/kernel/random/boot_id; sync"
    )
    assert (kept, state) == (identity, "running")
    assert new_boot != boot
    assert journal_works(shell)

    qemu.stop(vm.directory_of("one"))
    assert json.loads(lab("list", "--json").stdout)["vms"][0]["state"] == "stopped"
    lab("up", "one")
    assert shell("one", IDENTITY) == identity


@pytest.mark.parametrize(
    ("options", "found"),
    [
        (["--bare"], ["13"]),
        (["--release", "12", "--with", "docker"], ["12", "git", "certutil", "docker"]),
    ],
)
def test_a_guest_holds_what_was_asked_for(lab, shell, options, found):
    lab("up", "one", *options)
    line = (
        ". /etc/os-release; echo $VERSION_ID; cd /usr/bin; for p in git certutil docker; do ls $p; done; true"
    )
    assert shell("one", line) == found
    assert journal_works(shell)
