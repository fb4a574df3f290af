from __future__ import annotations

DOCUMENTATION = """
module: known_variables
short_description: Refuse a wt_ variable that no role or playbook reads
description: Private to the collection's playbooks. Its action plugin does the work, on the controller.
author: The wt maintainers
"""
