from __future__ import annotations

DOCUMENTATION = """
module: rollout_plan
short_description: Choose the hosts to move, and their batches
description: Private to the wt.fleet.rollout role. Its action plugin does the work.
author: The wt maintainers
"""
