from __future__ import annotations

import json
import os
import pwd
import subprocess
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.host.accounts import valid_names
from ..module_utils.host.release import COMMAND
from ..module_utils.host.system import Missing, Refusal

DOCUMENTATION = """
module: verify
short_description: Run wt verify as each account that runs eggs
description: Private to the wt.fleet.verify role, whose variables are the supported interface.
author: The wt maintainers
options:
  users:
    description: The accounts to verify as.
    type: list
    elements: str
    required: true
  backend:
    description: The backend to verify.
    type: str
    required: true
  only:
    description: Ids, groups or globs of the checks to run.
    type: list
    elements: str
    required: true
  skip:
    description: Ids, groups or globs of the checks to leave out.
    type: list
    elements: str
    required: true
  waivers:
    description: Failures to accept.
    type: list
    elements: dict
    required: true
"""

_SECONDS_TO_WAIT = 1800


def verify_as(user: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """Started directly, because Ansible's way to become an unprivileged account needs more on the host."""
    if not os.path.exists(COMMAND):
        raise Missing("wt is not installed on this host", "provision it first")
    try:
        account = pwd.getpwnam(user)
    except KeyError:
        raise Missing(f"there is no account {user}", "provision this host first") from None
    command = [COMMAND, "verify", "--json", f"--backend={params['backend']}"]
    command += [f"--{flag}={ids}" for flag in ("only", "skip") for ids in params[flag]]
    command += ["--waivers=-"] if params["waivers"] else []
    environment = {
        "HOME": account.pw_dir,
        "USER": user,
        "LANG": "C.UTF-8",
        "PATH": "/usr/local/bin:/usr/bin:/bin",
    }
    result = subprocess.run(
        command,
        input=json.dumps(params["waivers"], default=str),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        user=account.pw_uid,
        group=account.pw_gid,
        extra_groups=os.getgrouplist(user, account.pw_gid),
        env=environment,
        cwd="/",
        # It must not share root's terminal.
        start_new_session=True,
        timeout=_SECONDS_TO_WAIT,
    )
    try:
        report: dict[str, Any] = json.loads(result.stdout)
    except ValueError:
        raise Refusal(f"wt verify gave {user} no report: {result.stderr.strip()[-2000:]}") from None
    return report


def problems(user: str, report: Mapping[str, Any]) -> list[str]:
    lines = [
        f"{result['outcome']} {result['id']} as {user}: {result['observed']}\n  fix: {result['fix']}"
        for result in report["hosts"][0]["results"]
        if result["outcome"] in ("fail", "error")
    ]
    return lines or ([f"no selected check applied to {user}"] if report["exit_status"] else [])


def main() -> None:
    names = {"type": "list", "elements": "str", "required": True}
    options = {
        "users": names,
        "backend": {"type": "str", "required": True},
        "only": names,
        "skip": names,
        "waivers": {"type": "list", "elements": "dict", "required": True},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    try:
        if not module.params["users"]:
            raise Refusal("there is no account to verify as", "list those that run agents in wt_users")
        reports = {user: verify_as(user, module.params) for user in valid_names(module.params["users"])}
    except (Refusal, OSError, subprocess.TimeoutExpired) as error:
        if module.check_mode and isinstance(error, Missing):
            module.warn(f"nothing was verified: {error.cause}")
            module.exit_json(reports={}, problems=[])
        module.fail_json(msg=str(error))
    found = [line for user, report in reports.items() for line in problems(user, report)]
    module.exit_json(reports=reports, problems=found)


if __name__ == "__main__":
    main()
