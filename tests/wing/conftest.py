import pytest

from tests.wing.wings import end_everything


@pytest.fixture(autouse=True)
def nothing_left(workspace, monkeypatch):
    monkeypatch.delenv("WT_MCP_CLIENT", raising=False)
    yield
    end_everything()
