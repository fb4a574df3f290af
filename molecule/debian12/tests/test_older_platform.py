"""What Debian 12 lacks, and what holds all the same."""


def test_this_is_the_older_platform(host):
    assert host.check_output("uname -r").startswith("6.1.")
    assert " version 3." in host.check_output("/sbin/apparmor_parser --version")
    assert not host.file("/proc/sys/kernel/io_uring_disabled").exists


def test_io_uring_is_reported_as_unsupported_and_never_as_changed(host, lab, verify):
    status, result = lab.provision()
    assert (status, result["changed"]) == (0, [])
    assert host.run("grep -rl io_uring /etc/sysctl.d").stdout == ""
    check = verify("--only", "host.io_uring")[1]["host.io_uring"]
    assert check["status"] == "n/a"
    assert "unsupported" in check["observed"]


def test_the_syscall_filter_covers_io_uring(ring):
    assert ring("lab") == "made"
    assert ring(account=None) == "EPERM"
