from __future__ import annotations

DOCUMENTATION = """
module: ask
short_description: Run one script on a host, within a time and a size
description: Private to wt fleet status and wt fleet verify. Its action plugin does the work.
author: The wt maintainers
options:
  seconds:
    description: How long the host may take.
    type: float
    required: true
  most_bytes:
    description: How much it may print.
    type: int
    required: true
"""
