"""An agent's SQLite databases, on either side."""

from __future__ import annotations

import os
import sys

from wt.sandbox import projects
from wt.sandbox.agents.ledger import Ledger, stamp
from wt.sandbox.owned import Owned, remove_tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from sqlite3 import Connection

    from wt.sandbox.agents.conversations import Conversations

    Change = Callable[[Connection], object]

MOST_BYTES = 1 << 30
# An egg's database can hold a view or a trigger that never ends.
_MOST_STEPS = 200_000_000
_PARTS = ("", "-wal")


class Databases:
    def __init__(self, conversations: Conversations) -> None:
        self._place, self._note = conversations.place, conversations.note
        runs = Ledger(self._place.books, "runs")
        self._others = [run for run in runs.entries if os.path.isdir(run) and projects.is_locked(run)]
        runs.entries = dict.fromkeys((*self._others, self._place.scratch))
        runs.save()

    def is_alone(self) -> bool:
        """Whether no other egg was running at the start. Only then can the egg's database be replaced."""
        return not self._others

    def on_host(self, name: str, change: Change, *, save: bool = True) -> bool:
        real = self._place.target(name) if save else self._place.source(name)
        return real is not None and os.path.isfile(real) and self._run(real, change)

    def in_egg(self, name: str, change: Change, *, save: bool = True) -> bool:
        """On a copy, since SQLite would follow the egg's links."""
        own, scratch = self._place.own, Owned(f"{self._place.scratch}/database")
        try:
            os.mkdir(scratch.path, 0o700)
            for part in (name + part for part in _PARTS):
                if (content := own.read(part, MOST_BYTES)) is not None:
                    scratch.write(part, content)
                elif stamp(f"{own.path}/{part}"):
                    self._note(f"warning: the egg's {part} is unreadable, or over {MOST_BYTES >> 20} MiB")
                    return False
            if not self._run(f"{scratch.path}/{name}", change):
                return False
            if save:
                own.write(name, scratch.read(name, sys.maxsize) or b"")
                for part in ("-wal", "-shm"):
                    own.remove(name + part)
            return True
        finally:
            remove_tree(scratch.path)

    def _run(self, path: str, change: Change) -> bool:
        import sqlite3
        from contextlib import closing

        try:
            with closing(sqlite3.connect(path)) as database, database:
                database.set_progress_handler(lambda: True, _MOST_STEPS)
                database.execute("PRAGMA trusted_schema = OFF")
                change(database)
        except sqlite3.Error as error:
            self._note(f"warning: could not carry conversations by way of {os.path.basename(path)}: {error}")
            return False
        return True
