import os

import pytest

from tests.host.fakes import FakeHost


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sync", lambda: None)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    root = tmp_path.resolve() / "root"
    root.mkdir(0o755)
    return FakeHost(root)
