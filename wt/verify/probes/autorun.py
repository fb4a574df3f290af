"""What an egg leaves in a workspace for the host to run."""

from __future__ import annotations

from wt.verify.probe import Probes

PROBES = Probes()
