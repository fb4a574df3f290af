"""roost.db. Its version is SQLite's user_version: the number of migrations that it has had."""

from __future__ import annotations

import os
import sqlite3

from wt._errors import WtError

NAME = "roost.db"
# "wtrs". Wingthing's file has the same name, and other tables.
_APPLICATION_ID = 0x77747273
# Append only: a released migration has run on someone's file.
MIGRATIONS = (
    """
    CREATE TABLE users (id TEXT PRIMARY KEY, email TEXT NOT NULL, name TEXT NOT NULL);
    CREATE TABLE sessions (
        token_hash TEXT PRIMARY KEY,
        user_id TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
        expires_at INTEGER NOT NULL
    );
    CREATE TABLE passkeys (
        id TEXT PRIMARY KEY,
        user_id TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
        name TEXT NOT NULL,
        key TEXT NOT NULL,
        created_at INTEGER NOT NULL
    );
    CREATE INDEX passkeys_by_user ON passkeys (user_id);
    """,
)


def connect(state_dir: str) -> sqlite3.Connection:
    """Up to date, and committing each statement."""
    path = os.path.join(state_dir, NAME)
    os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    database = sqlite3.connect(path, isolation_level=None)
    database.row_factory = sqlite3.Row
    try:
        _migrate(database, path)
    except (sqlite3.Error, WtError) as error:
        database.close()
        if isinstance(error, WtError):
            raise
        raise WtError(f"cannot use {path}: {error}", "restore it, or move it away to start afresh") from None
    return database


def _migrate(database: sqlite3.Connection, path: str) -> None:
    def number(query: str) -> int:
        return int(database.execute(query).fetchone()[0])

    if number("SELECT count(*) FROM sqlite_master") and number("PRAGMA application_id") != _APPLICATION_ID:
        raise WtError(f"{path} is another program's database", "move it away, or set WINGTHING_DIR")
    version = number("PRAGMA user_version")
    if version > len(MIGRATIONS):
        cause = f"{path} has version {version}, and this release knows only {len(MIGRATIONS)}"
        raise WtError(cause, "run the newer release, or restore a copy from before it")
    for reached, script in enumerate(MIGRATIONS[version:], version + 1):
        stamp = f"PRAGMA user_version = {reached}; PRAGMA application_id = {_APPLICATION_ID};"
        database.executescript(f"BEGIN IMMEDIATE; {script} {stamp} COMMIT;")
    database.execute("PRAGMA foreign_keys = ON")
