"""The three modes, judged by making a ring. The first test sees what the reboot left."""

import pytest

SYSCTL = "/proc/sys/kernel/io_uring_disabled"
# io_uring_setup has this number on every architecture.
MAKE_RING = (
    "python3 -IS -c 'import ctypes as c; libc = c.CDLL(None, use_errno=True); "
    "print(libc.syscall(425, 1, c.create_string_buffer(120)) >= 0 or c.get_errno())'"
)
MADE, EPERM = "True", "1"


@pytest.fixture
def sysctl(host):
    if not host.file(SYSCTL).exists:
        pytest.skip("this kernel has no kernel.io_uring_disabled")


def ring(host, sudo_options):
    return host.check_output(f"cd / && sudo {sudo_options} {MAKE_RING}")


def value_at_boot(host):
    """Spoil the live value, then have systemd apply the files as it does at boot."""
    apply = "/lib/systemd/systemd-sysctl --prefix=kernel"
    return host.check_output(f"sudo sh -c 'echo 2 > {SYSCTL}; {apply}; cat {SYSCTL}'")


def test_by_default_nobody_makes_a_ring(host, sysctl):
    assert [ring(host, "-u lab"), ring(host, "-u root")] == [EPERM, EPERM]


def test_group_mode_admits_that_group_alone(host, lab, sysctl):
    assert lab.provision(wt_io_uring_mode="group", wt_io_uring_group="agent")[0] == 0
    assert [ring(host, "-u agent"), ring(host, "-u lab")] == [MADE, EPERM]
    assert value_at_boot(host) == "1"


def test_allowed_mode_admits_everyone_but_an_egg(host, lab, egg, sysctl):
    assert lab.provision(wt_io_uring_mode="allowed")[0] == 0
    assert ring(host, "-u lab") == MADE
    assert egg(MAKE_RING).stdout.strip() == EPERM
    assert value_at_boot(host) == "0"
