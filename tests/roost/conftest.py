import logging

import pytest

from tests.roost.portals import Portal, Sockets


@pytest.fixture
def served(home, caplog):
    with Portal() as running:
        yield running
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture
def sockets(served):
    return Sockets(served, None)
