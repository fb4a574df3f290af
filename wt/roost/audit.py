"""What a roost records: who did what to which id. No record holds anything that a client sent to a wing."""

from __future__ import annotations

import json
import sqlite3
from datetime import UTC, datetime
from typing import Any

OPERATOR = "operator"
# For each event, so that a flood of one kind washes out no other.
MOST_RECORDS = 100_000
_PRUNE_EVERY = 1000


def record(database: sqlite3.Connection, event: str, actor: str, **details: object) -> None:
    timestamp = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    row = (timestamp, event, actor, json.dumps(details))
    number = database.execute("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?)", row).lastrowid or 0
    if number % _PRUNE_EVERY == 0:
        # Of every recent event, since a flood can take care that its own is never the thousandth.
        recent = database.execute("SELECT DISTINCT event FROM audit WHERE id > ?", (number - _PRUNE_EVERY,))
        database.executemany(
            "DELETE FROM audit WHERE id IN "
            "(SELECT id FROM audit WHERE event = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
            [(row["event"], MOST_RECORDS) for row in recent],
        )


def latest(database: sqlite3.Connection, limit: int) -> list[dict[str, Any]]:
    """Oldest first."""
    rows = database.execute("SELECT * FROM audit ORDER BY id DESC LIMIT ?", (limit,)).fetchall()
    return [
        {key: row[key] for key in ("timestamp", "event", "actor")} | json.loads(row["details"])
        for row in reversed(rows)
    ]
