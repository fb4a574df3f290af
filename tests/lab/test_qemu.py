"""A real QEMU on a disk with no operating system: a second each, so these need no `vm` mark."""

import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from wt import WtError
from wt.lab import cloud, guest, lifecycle, qemu, vm


@pytest.fixture
def no_guest(monkeypatch):
    monkeypatch.setattr(guest, "await_boot", lambda _vm: None)
    monkeypatch.setattr(guest, "wake", lambda _vm: None)


def listening_addresses(port):
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return [row[1].split(":")[0] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"]


def test_a_failed_boot_gives_the_end_of_the_console(lab, stub_disk, qemus):
    result = lab(
        "up", "--image", stub_disk("\nno root\x1b]0;title\x07\nKernel panic - not syncing\n"), status=1
    )
    assert "no root" in result.stderr
    assert result.stderr.endswith("Kernel panic - not syncing\n")
    assert "\x1b" not in result.stderr
    assert (qemus(), vm.names()) == ([], [])


def test_a_boot_that_the_emulator_broke_is_tried_three_times(stub_disk, qemus, monkeypatch):
    monkeypatch.setattr(guest.qemu, "best_accelerator", lambda: "tcg")
    commands, execute = [], guest.qemu.execute
    monkeypatch.setattr(guest.qemu, "execute", lambda *given: commands.append(given[1]) or execute(*given))
    with pytest.raises(WtError, match="failed to boot"):
        lifecycle.up(["one"], stub_disk("\nOops: int3\nKernel panic\n"))
    assert (commands.count("system_reset"), qemus()) == (2, [])


def test_a_silent_guest_times_out(stub_disk, qemus, monkeypatch):
    monkeypatch.setattr(guest, "BOOT_SECONDS", 1)
    with pytest.raises(WtError, match=r"not ready after 1 s .* Its console"):
        lifecycle.up(["one"], stub_disk("waiting"))
    assert qemus() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_qemu(stub_disk, qemus, number):
    command = ["env", "--default-signal", sys.executable, "-m", "wt", "lab", "up", "--image", stub_disk("")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not qemus():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, qemus(), vm.names()) == (128 + number, [], [])


def test_a_failure_removes_what_the_command_made_and_nothing_else(stub_disk, qemus, no_guest, monkeypatch):
    def only_second_boots(machine):
        if machine.name != "second":
            raise WtError("no boot")

    disk = stub_disk("")
    lifecycle.up(["first"], disk)
    monkeypatch.setattr(guest, "await_boot", only_second_boots)
    with pytest.raises(WtError, match="no boot"):
        lifecycle.up(["first", "second", "third"], disk)
    assert (vm.names(), len(qemus())) == (["first"], 1)


def test_vms_have_their_own_keys_and_loopback_ports(stub_disk, qemus, no_guest, state):
    disk = stub_disk("")
    before = disk.read_bytes()
    one, two = lifecycle.up(["one", "two"], disk)
    assert listening_addresses(one.port) == listening_addresses(two.port) == ["0100007F"]
    pins = {(machine.directory / "known_hosts").read_text().split()[2] for machine in (one, two)}
    assert len(pins) == len({one.port, two.port}) == len(qemus()) == 2
    assert state.stat().st_mode & 0o777 == 0o700
    lifecycle.down([])
    assert (qemus(), disk.read_bytes()) == ([], before)


def test_a_restore_moves_to_a_free_port_and_the_inventory_follows(lab, stub_disk, no_guest):
    [machine] = lifecycle.up(["one"], stub_disk(""))
    inventory = Path(lab("inventory", "one").stdout.removesuffix("\n"))
    lifecycle.snapshot("one", "1")
    qemu.stop(machine.directory)
    with socket.create_server(("127.0.0.1", machine.port)):
        lifecycle.restore("one", "1")
    [listed] = json.loads(lab("list", "--json").stdout)["vms"]
    assert (listed["state"], listed["snapshots"]) == ("running", ["1"])
    assert listed["port"] != machine.port
    assert f"ansible_port: {listed['port']}\n" in inventory.read_text()


def test_kvm_that_fails_in_use_gives_way_to_emulation(stub_disk, qemus, monkeypatch):
    hardware, status = qemu.hardware, qemu.status

    def emulated(machine):
        return hardware(vm.Vm(machine.name, machine.guest, True, 0, "tcg"))

    def dies_under_kvm(machine):
        state = status(machine)
        return "internal-error" if state and machine.accelerator == "kvm" else state

    await_boot = guest.await_boot
    monkeypatch.setattr(qemu, "best_accelerator", lambda: "kvm")
    monkeypatch.setattr(qemu, "hardware", emulated)
    monkeypatch.setattr(qemu, "status", dies_under_kvm)
    monkeypatch.setattr(
        guest, "await_boot", lambda machine: machine.accelerator == "tcg" or await_boot(machine)
    )
    [machine] = lifecycle.up(["one"], stub_disk(""))
    assert (machine.accelerator, len(qemus())) == ("tcg", 1)


def test_an_image_that_is_no_disk_is_refused(stub_disk, tmp_path):
    (tmp_path / "page").write_text("<html>404</html>")
    with pytest.raises(WtError, match="not a bootable disk"):
        cloud.inspect(tmp_path / "page")
    with pytest.raises(WtError, match="no image file"):
        cloud.inspect(tmp_path)


@pytest.mark.parametrize("option", ["backing_file={},backing_fmt=raw", "data_file={}"])
def test_an_image_that_reads_another_file_is_refused(stub_disk, tmp_path, option):
    (tmp_path / "other").write_bytes(bytes(512))
    options = option.format(tmp_path / "other")
    subprocess.run(
        ["qemu-img", "create", "-q", "-f", "qcow2", "-o", options, tmp_path / "a", "1M"], check=True
    )
    with pytest.raises(WtError, match="another file"):
        cloud.inspect(tmp_path / "a")
