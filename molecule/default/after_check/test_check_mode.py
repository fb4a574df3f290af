"""Check mode has run on a host that was never provisioned."""


def test_no_file_was_written(host):
    places = "/etc /opt /usr/local /var/lib/dpkg /var/lib/systemd/linger /var/lib/wt"
    found = host.run(f"sudo find {places} -cnewer /var/lib/prepared")
    assert found.stdout == ""


def test_nothing_live_was_changed(host):
    assert host.run("id agent").rc == 1
    assert "wt-" not in host.check_output("sudo cat /sys/kernel/security/apparmor/profiles")
    assert host.run("cat /proc/sys/kernel/io_uring_disabled").stdout in ("0\n", "")
