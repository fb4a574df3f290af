DOCUMENTATION = """
module: rollout_switch
short_description: Stage, switch and prove one host
description: Private to the wt.fleet.rollout role. Its action plugin does the work.
author: The wt maintainers
options:
  survey:
    description: What the survey found.
    type: dict
  id:
    description: The rollout's id.
    type: str
  backwards:
    description: Whether it is a rollback.
    type: bool
  deadline:
    description: The seconds for which the switch may stay unconfirmed.
    type: int
  credentials:
    description: The wings' credentials.
    type: raw
"""
