"""The namespace backend's tests of a terminal, in a container."""

import pytest

from tests.sandbox.linux.test_terminal import *  # noqa: F403

# The stand-in daemon installs no system call filter.
del test_the_egg_cannot_type_into_the_terminal  # noqa: F821


@pytest.fixture
def flags(engine):
    return ["--backend", "docker"]
