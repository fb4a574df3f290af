import contextlib
import sqlite3

import pytest

from wt._errors import WtError
from wt.roost import database


def query(directory, statement):
    with contextlib.closing(database.connect(directory)) as store:
        return [tuple(row) for row in store.execute(statement)]


def test_a_migration_is_applied_whole_or_not_at_all_and_never_undone(tmp_path, monkeypatch):
    released = database.MIGRATIONS
    query(tmp_path, "INSERT INTO users (id, email, name) VALUES ('u', '', '')")
    step = "ALTER TABLE users ADD COLUMN added TEXT DEFAULT 'new';"
    monkeypatch.setattr(database, "MIGRATIONS", (*released, step + "DROP TABLE missing;"))
    with pytest.raises(WtError, match="no such table"):
        database.connect(tmp_path)
    monkeypatch.setattr(database, "MIGRATIONS", (*released, step))
    assert query(tmp_path, "SELECT id, added FROM users") == [("u", "new")]
    monkeypatch.setattr(database, "MIGRATIONS", released)
    with pytest.raises(WtError, match="run the newer release"):
        database.connect(tmp_path)


@pytest.mark.parametrize("message", ["another program's database", "not a database"])
def test_a_file_that_is_not_ours_is_left_alone(tmp_path, message):
    path = tmp_path / database.NAME
    with contextlib.closing(sqlite3.connect(path)) as theirs:
        theirs.execute("CREATE TABLE device_codes (code)")
    if message == "not a database":
        path.write_text("damaged " * 100)
    before = path.read_bytes()
    with pytest.raises(WtError, match=message):
        database.connect(tmp_path)
    assert path.read_bytes() == before
