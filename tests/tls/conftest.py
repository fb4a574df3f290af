from datetime import UTC, datetime, timedelta

import pytest

from wt.tls import authority
from wt.tls.store import Store


@pytest.fixture
def store(home):
    return Store.of_this_account()


@pytest.fixture
def installed(store):
    authority.install(store, trust=False)
    return store


@pytest.fixture
def travel(monkeypatch):
    def to(days):
        monkeypatch.setattr(authority, "_now", lambda: datetime.now(UTC) + timedelta(days=days))

    return to
