"""The baseline forbids user namespaces, and nobody has yet said that wt may allow them."""


def assert_untouched(host):
    places = "/etc /opt /usr/local /var/lib/dpkg /var/lib/wt"
    assert host.run(f"sudo find {places} -cnewer /var/lib/prepared").stdout == ""
    assert host.sysctl("user.max_user_namespaces") == 0
    assert host.check_output("umask") == "0077"


def test_a_provision_is_refused_before_its_first_change(host, lab):
    status, result = lab.provision(wt_runtime_user_namespaces="require")
    assert (status, result["changed"]) == (1, [])
    assert "/etc/sysctl.d/99-hardening.conf" in result["error"]
    assert "wt_runtime_user_namespaces" in result["error"]
    assert_untouched(host)


def test_check_mode_on_a_bare_host_lists_the_changes_and_makes_none(host, lab):
    assert not host.package("apparmor").is_installed
    status, result = lab.provision("--check", "--diff")
    assert status == 0, result["error"]
    assert {task.partition(":")[0] for task in result["changed"]} >= {
        "runtime",
        "apparmor",
        "cgroups",
        "io_uring",
    }
    assert "max_user_namespaces" in "".join(result["diffs"])
    assert_untouched(host)
