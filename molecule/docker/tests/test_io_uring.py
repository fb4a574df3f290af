import pytest


@pytest.fixture(scope="module")
def sysctl(host):
    yield lambda **values: host.check_output(
        "sudo sysctl " + " ".join(f"kernel.io_uring_{name}={value}" for name, value in values.items())
    )
    host.check_output("sudo sysctl kernel.io_uring_disabled=2 kernel.io_uring_group=-1")


@pytest.mark.parametrize("disabled", [0, 1, 2])
def test_without_the_opt_in_it_is_refused(sysctl, in_container, ring_attempt, disabled):
    sysctl(disabled=disabled, group=1000)
    result = in_container(ring_attempt)
    assert (result.stdout, result.stderr) == ("EPERM\n", "")


@pytest.mark.parametrize(
    ("disabled", "is_member", "answer"),
    [(0, False, "made"), (1, True, "made"), (1, False, "EPERM"), (2, True, "EPERM")],
)
def test_with_it_the_host_decides_and_is_named(
    sysctl, in_container, ring_attempt, disabled, is_member, answer
):
    sysctl(disabled=disabled, group=1000 if is_member else -1)
    result = in_container(ring_attempt, "--io-uring")
    assert result.stdout.strip() == answer
    assert "+iouring" in result.stderr
    assert (f"kernel.io_uring_disabled is {disabled}" in result.stderr) == (answer == "EPERM")
