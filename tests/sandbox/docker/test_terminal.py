"""The namespace backend's tests of a terminal, in a container."""

import pytest

from tests.sandbox.linux.test_terminal import *  # noqa: F403
from wt.verify import probes
from wt.verify.model import Request

del test_a_wings_terminal_is_the_eggs_own_and_needs_no_relay  # noqa: F821
del test_an_egg_on_a_wings_terminal_cannot_stop_the_watch  # noqa: F821
# The stand-in daemon installs no system call filter.
del test_the_egg_cannot_type_into_the_terminal  # noqa: F821


@pytest.fixture
def flags(engine):
    return ["--backend", "docker"]


def test_the_probes_of_a_terminal_pass(engine):
    results = probes.run(Request("docker", frozenset({"terminal.keys", "terminal.clipboard"})))
    assert [result.status for result in results] == ["pass", "pass"], results
