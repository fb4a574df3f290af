"""Refusals, and what the lab writes for ssh and Ansible. Nothing here starts QEMU."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from wt.cli import main
from wt.lab import keys, qemu, ssh, vm
from wt.lab.vm import Vm


@pytest.fixture
def refusal(state, capsys):
    def run(*words):
        assert main(["lab", *map(str, words)]) == 1
        return capsys.readouterr().err

    return run


@pytest.fixture
def answer(state, capsys):
    def run(*words):
        assert main(["lab", *words]) == 0
        return capsys.readouterr().out.removesuffix("\n")

    return run


def stopped_vm(name, port=2222):
    vm.create_directory(name)
    machine = Vm(name, "Debian 13", False, 0, "tcg", port)
    (machine.directory / "base").symlink_to(machine.directory / "gone")
    keys.generate(machine.directory)
    ssh.configure(machine, machine.directory)
    machine.save()
    return machine


@pytest.mark.parametrize("name", ["..", "a/b", "a b", "a,b", "a_b", "", "x" * 64, "é", "a\n", "all"])
@pytest.mark.parametrize("command", ["up", "down", "ssh", "reboot", "inventory"])
def test_a_bad_name_is_refused_before_anything_is_made(refusal, state, command, name):
    assert "cannot be a VM's name" in refusal(command, name)
    assert not state.exists()


@pytest.mark.parametrize(
    "words", ["ssh two", "reboot two", "snapshot two a", "restore two a", "inventory two"]
)
def test_an_unknown_vm_names_the_known_ones(refusal, words):
    stopped_vm("one")
    assert "no VM named two\nfix: there is one" in refusal(*words.split())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["ssh", "one"], "one is not running"),
        (["snapshot", "one", "a\nquit"], "cannot be a snapshot's tag"),
        (["restore", "one", "clean"], "no snapshot 'clean'"),
        (["up", "one", "--release", "12"], "one exists, and is Debian 13"),
        (["up", "--image", "x", "--bare"], "leave out"),
    ],
)
def test_refusals_name_the_cause(refusal, words, cause):
    stopped_vm("one")
    assert cause in refusal(*words)


def test_a_vm_whose_image_is_gone_is_not_started_and_not_deleted(refusal, monkeypatch):
    monkeypatch.setattr("wt.lab.tools.require", lambda *_programs: None)
    stopped_vm("one")
    assert "changed or removed" in refusal("up", "one")
    assert Vm.exists("one")


def test_missing_tools_name_their_packages(refusal, monkeypatch, tmp_path):
    monkeypatch.setattr("wt.lab.tools.search_path", lambda: str(tmp_path))
    assert "apt-get install openssh-client qemu-system-x86 qemu-utils" in refusal("up")


@pytest.mark.parametrize("record", ["", "[]", '{"format": 1}', '{"format": 2}'])
def test_a_damaged_vm_is_listed_and_can_be_removed(refusal, answer, record):
    (stopped_vm("one").directory / "vm.json").write_text(record)
    assert "wt lab down one" in refusal("ssh", "one")
    assert json.loads(answer("list", "--json"))["vms"][0]["state"] == "unfinished"
    answer("down")
    assert json.loads(answer("list", "--json")) == {"format": 1, "vms": []}


def test_a_vm_in_use_is_left_alone(refusal):
    stopped_vm("one")
    with vm.locked("one"):
        assert "another wt lab command" in refusal("down", "one")
    assert Vm.exists("one")


def test_a_reused_process_id_is_not_taken_for_qemu(answer):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        (stopped_vm("one").directory / "qemu.pid").write_text(f"{bystander.pid}\n")
        assert answer("list").splitlines()[1].split() == [
            "one",
            "stopped",
            "Debian",
            "13",
            "tcg",
            "2222",
            "-",
        ]
        answer("down", "one")
        assert bystander.poll() is None


def test_ssh_reads_the_inventory_s_options_as_meant(answer):
    machine = stopped_vm("007", port=2207)
    group = yaml.safe_load(Path(answer("inventory")).read_bytes())["wt_lab"]
    options = shlex.split(group["hosts"]["007"]["ansible_ssh_common_args"])
    settings = subprocess.check_output(["ssh", "-G", *options, "127.0.0.1"], text=True).splitlines()
    assert {"port 2207", "user lab", "stricthostkeychecking true", "hostkeyalias 007"} <= set(settings)
    assert f"userknownhostsfile {machine.directory}/known_hosts" in settings
    assert group["vars"]["wt_users"] == ["lab"]


def test_inventories_follow_the_vms(answer):
    stopped_vm("one"), stopped_vm("two")
    every, first, second = (Path(answer("inventory", *names)) for names in ([], ["one"], ["two"]))
    assert list(yaml.safe_load(every.read_bytes())["wt_lab"]["hosts"]) == ["one", "two"]
    answer("down", "two")
    assert list(yaml.safe_load(every.read_bytes())["wt_lab"]["hosts"]) == ["one"]
    assert (first.exists(), second.exists()) == (True, False)


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["--", "id | wc"], "id | wc"),
        (["--", "wt", "egg", "exec", "--", "sh", "-c", "echo $A"], "wt egg exec -- sh -c 'echo $A'"),
        (["ls", "-l"], "ls -l"),
    ],
)
def test_a_command_reaches_the_guest_s_shell_intact(answer, monkeypatch, words, line):
    stopped_vm("one")
    executed = []
    monkeypatch.setattr(qemu, "pid", lambda _directory: None if executed else 1)
    monkeypatch.setattr("wt.cli.lab._become", executed.extend)
    answer("ssh", "one", *words)
    assert executed[-2:] == ["one", line]


@pytest.mark.parametrize(
    ("flags", "device", "accelerator"),
    [("sse vmx", True, "kvm"), ("svm", True, "kvm"), ("sse hypervisor", True, "tcg"), ("vmx", False, "tcg")],
)
def test_kvm_needs_both_the_device_and_the_cpu_flag(tmp_path, flags, device, accelerator):
    (tmp_path / "cpuinfo").write_text(f"flags\t: {flags}\n")
    if device:
        (tmp_path / "kvm").touch()
    assert qemu.best_accelerator(tmp_path / "cpuinfo", tmp_path / "kvm") == accelerator
