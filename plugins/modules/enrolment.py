from __future__ import annotations

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.control import report
from ..module_utils.host import enrolment
from ..module_utils.host.converge import Outcome
from ..module_utils.host.system import Host, Refusal

DOCUMENTATION = """
module: enrolment
short_description: Take one step of enrolling a host's wings at a roost
description:
  - Private to the wt.fleet.wing role, whose variables are the supported interface.
author: The wt maintainers
options:
  step:
    description: The function of wt.host.enrolment to call.
    type: str
    choices: [lacking, issue, enrol]
    required: true
  users:
    description: The accounts whose wings it is about.
    type: list
    elements: str
    required: true
  roost:
    description: The roost's address.
    type: str
    default: ""
  org:
    description: The wings' organisation.
    type: str
    default: ""
  owner:
    description: The roost's user for whom to issue a token.
    type: str
    default: ""
  token:
    description: The enrolment token.
    type: str
    default: ""
"""


def work(host: Host, params: dict[str, Any], check: bool, outcome: Outcome) -> dict[str, Any]:
    users, url, org = params["users"], params["roost"], params["org"]
    if params["step"] == "lacking":
        return {"users": enrolment.lacking(host, users, url, org, outcome)}
    if params["step"] == "enrol":
        enrolment.enrol(host, users, url, org, params["token"], outcome, check=check)
        return {}
    try:
        return {"token": enrolment.issue(host, params["owner"], org, len(users))}
    except Refusal as refusal:
        # This step's task hides its result, and would hide a failure with it.
        return {"refusal": str(refusal)}


def main() -> None:
    options = {
        "step": {"type": "str", "choices": ["lacking", "issue", "enrol"], "required": True},
        "users": {"type": "list", "elements": "str", "required": True},
        "roost": {"type": "str", "default": ""},
        "org": {"type": "str", "default": ""},
        "owner": {"type": "str", "default": ""},
        "token": {"type": "str", "default": "", "no_log": True},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    report(module, lambda outcome: work(Host(), module.params, module.check_mode, outcome))


if __name__ == "__main__":
    main()
