"""The launcher's profile, after a reboot, with the restriction still in force."""

import pytest

# The syscall filter stops unshare before AppArmor is asked, so this takes the label without the filter.
AS_AN_AGENT = "sudo aa-exec -p wt-egg --"


def test_both_profiles_enforce(host):
    profiles = host.check_output("sudo cat /sys/kernel/security/apparmor/profiles").splitlines()
    assert {"wt-launch (enforce)", "wt-egg (enforce)"} <= set(profiles)
    assert host.check_output("systemctl is-active apparmor") == "active"


def test_other_programs_still_cannot_mount(host):
    assert host.run("unshare --user --map-root-user --mount mount -t tmpfs none /mnt").rc != 0


def test_doctor_finds_eggs_available(host):
    doctor = host.run("wt doctor")
    assert doctor.rc == 0, doctor.stdout
    assert "NOT AVAILABLE" not in doctor.stdout


def test_the_agent_runs_under_both_profiles(egg):
    label, mode = egg("cat /proc/self/attr/current").stdout.split()
    assert (set(label.split("//&")), mode) == ({"wt-launch", "wt-egg"}, "(enforce)")


def test_the_agents_profile_takes_capabilities_even_from_root(host):
    assert host.run("sudo chroot / true").rc == 0
    assert host.run(f"{AS_AN_AGENT} true").rc == 0
    assert host.run(f"{AS_AN_AGENT} chroot / true").rc != 0


def test_the_agents_profile_refuses_user_namespaces(host):
    if not host.file("/sys/kernel/security/apparmor/features/namespaces/mask").exists:
        pytest.skip("this kernel's AppArmor does not mediate user namespaces")
    create = "python3 -IS -c 'import ctypes; print(ctypes.CDLL(None).unshare(0x10000000))'"
    assert host.check_output(f"sudo {create}") == "0"
    assert host.check_output(f"{AS_AN_AGENT} {create}") == "-1"


def test_an_account_outside_wt_users_cannot_run_the_launcher(host):
    attempt = host.run("cd / && sudo -u nobody env /opt/wt/current/lib/wt-launch -- true")
    assert attempt.rc == 126
    assert "Permission denied" in attempt.stderr
