"""What must outlast the removal of a project's HOME, since only its eggs have it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from wt._errors import WtError
from wt._paths import is_within
from wt._text import tell
from wt.policy.profiles import PROFILES
from wt.sandbox.agents.conversations import format_named
from wt.sandbox.agents.logins import Logins
from wt.sandbox.agents.settings import listing


@contextlib.contextmanager
def sparing(directory: str) -> Iterator[None]:
    """Around the removal of `agents` in a project's directory, while no egg of the project runs.

    A refresh comes back now. A conversation waits for the next egg, whose policy says whether it may.
    """
    agents, spared = f"{directory}/agents", f"{directory}/spared"
    used = sorted(PROFILES.keys() & listing(agents))
    for agent in used:
        for copy, error in Logins(agent, directory).collect().items():
            if is_within(copy.own, agents):
                cause = f"a login that an egg refreshed cannot be saved in {copy.real}: {error.strerror}"
                raise WtError(cause, "make that file writable, or the login is lost with this HOME")
    for name in [name for agent in used for name in _conversations(agents, agent)]:
        os.makedirs(os.path.dirname(f"{spared}/{name}"), 0o700, exist_ok=True)
        os.replace(f"{agents}/{name}", f"{spared}/{name}")
    yield
    if os.path.isdir(spared):
        os.rename(spared, agents)
        tell(
            f"conversations that have not reached the host are kept in {agents}\n"
            "fix: start the agent's egg to bring them back, or delete that directory"
        )


def _conversations(agents: str, agent: str) -> Iterator[str]:
    formats = [format_named(each.conversations) for each in PROFILES[agent].directories if each.conversations]
    for books in (f"{agent}/{variant}" for variant in listing(f"{agents}/{agent}")):
        for kind in formats:
            names = [f"files/{name}" for name in kind.only_in_egg(f"{agents}/{books}")]
            for name in (*names, kind.ledger) if names else ():
                # An egg's link could lead to any of the host's files.
                if os.path.isfile(path := f"{agents}/{books}/{name}") and os.path.realpath(path) == path:
                    yield f"{books}/{name}"
