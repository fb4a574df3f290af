from __future__ import annotations

DOCUMENTATION = """
module: rollout_survey
short_description: Work out the generation that a host should move to
description: Private to the wt.fleet.rollout role. Its action plugin does the work.
author: The wt maintainers
"""
