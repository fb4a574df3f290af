"""The filter for both machines, run through a BPF interpreter. `wt verify` tries it on the live kernel."""

import ctypes
import errno
import struct

import pytest

from wt.sandbox.linux import seccomp, syscalls

ALLOW, KILL = 0x7FFF0000, 0x80000000
EPERM, ENOSYS = 0x50000 | errno.EPERM, 0x50000 | errno.ENOSYS
AUDIT_ARCH = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}

pytestmark = pytest.mark.parametrize("machine", AUDIT_ARCH)


def number_of(name, machine):
    """From libseccomp, whose table is independent of ours. Negative if the machine lacks the call."""
    library = ctypes.CDLL("libseccomp.so.2")
    return library.seccomp_syscall_resolve_name_arch(ctypes.c_uint32(AUDIT_ARCH[machine]), name.encode())


def verdict(machine, call, *arguments, architecture=None):
    number = number_of(call, machine) if isinstance(call, str) else call
    data = struct.pack(
        "IIQ6Q", number, architecture or AUDIT_ARCH[machine], 0, *arguments, *[0] * (6 - len(arguments))
    )
    program = list(struct.iter_unpack("HBBI", seccomp.compile_filter(machine)))
    position = accumulator = 0
    while True:
        code, if_true, if_false, operand = program[position]
        position += 1
        if code == 0x06:
            return operand
        if code == 0x20:
            (accumulator,) = struct.unpack_from("I", data, operand)
        else:
            holds = {0x15: accumulator == operand, 0x25: accumulator > operand, 0x45: accumulator & operand}[
                code
            ]
            position += if_true if holds else if_false


def test_exactly_the_listed_calls_are_refused(machine):
    names = [name for group in syscalls.BLOCKED.values() for name in group] + ["socket", "socketpair"]
    expected = {number_of(name, machine): EPERM for name in names if number_of(name, machine) >= 0}
    expected |= {number_of(name, machine): ENOSYS for name in syscalls.ABSENT if name != "open_tree_attr"}
    expected[467] = ENOSYS
    verdicts = {number: verdict(machine, number) for number in range(syscalls.HIGHEST_REVIEWED + 1)}
    assert {number: action for number, action in verdicts.items() if action != ALLOW} == expected


def test_unreviewed_calls_and_foreign_abis_are_refused(machine):
    assert verdict(machine, syscalls.HIGHEST_REVIEWED + 1) == ENOSYS
    assert verdict(machine, 0x40000000 | 39) == ENOSYS
    for i386_or_arm32 in (0x40000003, 0x40000028):
        assert verdict(machine, 20, architecture=i386_or_arm32) == KILL


def test_clone_makes_threads_but_no_namespace(machine):
    assert verdict(machine, "clone", 0x3D0F00) == ALLOW
    for bit in (17, 25, 26, 27, 28, 29, 30):
        assert verdict(machine, "clone", 1 << bit | 17) == EPERM


def test_high_bits_do_not_disguise_an_argument(machine):
    assert verdict(machine, "ioctl", 0, 0x5413) == ALLOW
    assert verdict(machine, "ioctl", 0, 1 << 32 | 0x5412) == EPERM
    assert [family for family in range(64) if verdict(machine, "socket", 1 << 32 | family) == ALLOW] == [
        1,
        2,
        10,
        16,
    ]
