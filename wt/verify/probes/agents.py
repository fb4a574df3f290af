"""What an agent's egg sees of the agent's files, and what comes back."""

from __future__ import annotations

from wt.verify.probe import Probes

PROBES = Probes()
