"""An agent's settings, conversations and login, in an egg."""

from __future__ import annotations

from wt.sandbox.errand import Errand


class AgentFiles(Errand):
    pass
