def test_the_distributions_engine_was_installed(host):
    assert host.package("docker.io").version.startswith("20.10")
    assert host.check_output("getent group docker").endswith(":lab")


def test_it_left_the_baseline_alone(host):
    assert host.file("/proc/sys/net/ipv4/ip_forward").content_string == "0\n"


def test_its_default_allows_io_uring_and_ours_does_not(host, in_container, ring_attempt):
    assert not host.file("/proc/sys/kernel/io_uring_disabled").exists
    assert host.check_output(f"docker run --rm --network none wt-sandbox {ring_attempt}") == "made"
    assert in_container(ring_attempt).stdout == "EPERM\n"
    assert in_container(ring_attempt, "--io-uring").stdout == "made\n"
