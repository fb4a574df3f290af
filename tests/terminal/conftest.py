import pytest

from tests.terminal.terminals import kill_holders


@pytest.fixture(autouse=True)
def no_holder_left(home, monkeypatch):
    yield
    kill_holders()
