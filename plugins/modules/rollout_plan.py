DOCUMENTATION = """
module: rollout_plan
short_description: Choose the hosts to move, and their batches
description: Private to the wt.fleet.rollout role. Its action plugin does the work.
author: The wt maintainers
options:
  backwards:
    description: Whether it is a rollback.
    type: bool
  batches:
    description: The sizes of the batches.
    type: raw
  failure_budget:
    description: How many hosts may fail.
    type: raw
  deadline:
    description: The seconds for which a switch may stay unconfirmed.
    type: raw
"""
