from __future__ import annotations

DOCUMENTATION = """
module: rollout_switch
short_description: Stage, switch and prove one host
description: Private to the wt.fleet.rollout role. Its action plugin does the work.
author: The wt maintainers
"""
