"""The three modes, judged by making a ring. The first test sees what the reboot left."""

import pytest

SYSCTL = "/proc/sys/kernel/io_uring_disabled"


@pytest.fixture
def sysctl(host):
    if not host.file(SYSCTL).exists:
        pytest.skip("this kernel has no kernel.io_uring_disabled")


def value_at_boot(host):
    """Spoil the live value, then have systemd apply the files as it does at boot."""
    apply = "/lib/systemd/systemd-sysctl --prefix=kernel"
    return host.check_output(f"sudo sh -c 'echo 2 > {SYSCTL}; {apply}; cat {SYSCTL}'")


def test_by_default_nobody_makes_a_ring(ring, sysctl):
    assert [ring("lab"), ring("root")] == ["EPERM", "EPERM"]


def test_group_mode_admits_that_group_alone(host, lab, ring, sysctl):
    assert lab.provision(wt_local_ca=False, wt_io_uring_mode="group", wt_io_uring_group="agent")[0] == 0
    assert [ring("agent"), ring("lab")] == ["made", "EPERM"]
    assert value_at_boot(host) == "1"


def test_allowed_mode_admits_everyone_but_an_egg(host, lab, ring, sysctl):
    assert lab.provision(wt_local_ca=False, wt_io_uring_mode="allowed")[0] == 0
    assert ring("lab") == "made"
    assert ring(account=None) == "EPERM"
    assert value_at_boot(host) == "0"
