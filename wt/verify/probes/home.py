"""The egg's own HOME, and what it shows of the real one."""

from __future__ import annotations

from wt.verify.probe import Probes

PROBES = Probes()
