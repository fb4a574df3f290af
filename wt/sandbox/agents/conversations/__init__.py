"""This project's conversations, on either side. Each agent's format has a module."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.sandbox.agents.place import Place


class Conversations:
    """The caller holds the place's lock."""

    # The one that says what both sides last agreed on.
    ledger = ""

    def __init__(self, place: Place) -> None:
        self.place = place
        # The egg's directories in which a change is worth a round.
        self.watched: set[str] = set()
        self.notes: list[str] = []

    @classmethod
    def only_in_egg(cls, books: str) -> list[str]:
        """The egg's files that may hold something which has not come back."""
        raise NotImplementedError

    def carry(self) -> None:
        """Give the egg what the host has of this project. Called once, before the egg starts."""

    def bring_back(self, *, has_ended: bool) -> None:
        """Give the host what the egg has added."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def format_named(name: str) -> type[Conversations]:
    __import__(module := f"{__name__}.{name}")
    found: type[Conversations] = sys.modules[module].Format
    return found
