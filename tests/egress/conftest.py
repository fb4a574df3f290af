import resource

import pytest

from tests.egress.rig import Rig


@pytest.fixture
def rig(home):
    with Rig(home / ".wingthing") as rig:
        yield rig


@pytest.fixture
def many_descriptors():
    """For a test that holds both ends of every tunnel, besides the gateway's two sockets."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
