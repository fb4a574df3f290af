"""The release and the accounts, after a reboot."""

import re


def test_the_host_has_booted_since_it_was_provisioned(host):
    booted = host.check_output("sed -n 's/^btime //p' /proc/stat")
    provisioned = host.check_output("stat -c %Y /etc/apparmor.d/wt")
    assert int(booted) > int(provisioned)


def test_wt_is_a_content_addressed_release(host):
    program = host.check_output('realpath "$(command -v wt)"')
    assert re.fullmatch(r"/opt/wt/releases/[0-9a-f]{16}/bin/wt", program)


def test_only_root_can_change_it(host):
    assert host.check_output(r"sudo find /opt/wt ! -type l \( ! -user root -o -perm /022 \)") == ""


def test_it_holds_nothing_of_the_controller(host):
    names = host.check_output("ls /opt/wt/current/lib").split()
    assert "wt" in names
    assert not [name for name in names if name.startswith(("ansible", "molecule", "fabric", "pip"))]
    refusal = host.run("wt fleet provision -i hosts")
    assert refusal.rc == 2
    assert "controller" in refusal.stderr


def test_the_system_python_ssh_and_sudo_are_untouched(host):
    places = "/usr/lib/python3 /usr/local/lib /etc/ssh /etc/sudoers /etc/sudoers.d /etc/pam.d"
    assert host.check_output(f"sudo find {places} -type f ! -name '*.pyc' -newer /var/lib/prepared") == ""


def test_the_new_account_has_no_way_to_root(host):
    assert not {"sudo", "adm", "docker", "root"} & set(host.user("agent").groups)
    assert host.run("sudo -u agent sudo -n true").rc == 1
