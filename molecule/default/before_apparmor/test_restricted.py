"""wt is installed, and its AppArmor profile is not."""


def test_the_host_grants_a_namespace_and_refuses_its_mounts(host):
    assert host.run("unshare --user true").rc == 0
    assert host.run("unshare --user --map-root-user --mount mount -t tmpfs none /mnt").rc != 0


def test_doctor_says_that_eggs_are_not_available_and_why(host):
    doctor = host.run("wt doctor")
    assert doctor.rc == 1
    assert "NOT AVAILABLE" in doctor.stdout
    assert "AppArmor" in doctor.stdout


def test_an_egg_fails_closed(host):
    egg = host.run("mkdir -p project && cd project && wt egg exec -- touch ran")
    assert egg.rc == 125
    assert not host.file("project/ran").exists
