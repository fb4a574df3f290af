"""Fixtures of both Docker scenarios."""

import shlex

import pytest


@pytest.fixture(scope="session")
def in_container(host):
    """Runs a line of shell in a container in ~/project, with further flags of `wt egg exec`."""

    def run(line, *flags):
        command = shlex.join(["wt", "egg", "exec", "--backend", "docker", *flags, "--", "sh", "-c", line])
        return host.run("mkdir -p project && cd project && sh -c %s", command)

    return run


@pytest.fixture(scope="session")
def ring_attempt():
    """A command that prints "made", or why io_uring_setup failed."""
    setup = "libc.syscall(425, 1, ctypes.create_string_buffer(120))"
    program = (
        "import ctypes, errno; libc = ctypes.CDLL(None, use_errno=True); "
        f"print('made' if {setup} >= 0 else errno.errorcode[ctypes.get_errno()])"
    )
    return shlex.join(["python3", "-ISc", program])
