from __future__ import annotations

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.control import report
from ..module_utils.host.removal import remove
from ..module_utils.host.system import Host

DOCUMENTATION = """
module: remove
short_description: Take wt off a host, and put back what was there
description: Private to the wt.fleet.remove role, whose variables are the supported interface.
author: The wt maintainers
options:
  purge:
    description: Whether each account's state directory is deleted too.
    type: bool
    required: true
"""


def main() -> None:
    module = AnsibleModule({"purge": {"type": "bool", "required": True}}, supports_check_mode=True)
    report(
        module, lambda outcome: remove(Host(), outcome, purge=module.params["purge"], check=module.check_mode)
    )


if __name__ == "__main__":
    main()
