"""Runs one command on each of the hosts that Fabric cannot reach, with the inventory already in hand."""

from __future__ import annotations

import contextlib
import io
import os
import re
import tempfile
from collections.abc import Mapping
from typing import Any

from wt._errors import WtError
from wt.fleet import answer
from wt.fleet.answer import Answer
from wt.fleet.inventory import Inventory

_HOST_KEY = re.compile(r"host key (verification failed|checking is enabled)|revoked host key", re.IGNORECASE)


def run(inventory: Inventory, scripts: Mapping[str, str], seconds: float) -> dict[str, Answer]:
    from ansible.errors import AnsibleError
    from ansible.executor.task_queue_manager import TaskQueueManager
    from ansible.playbook.play import Play

    hosts = [inventory.manager.get_host(name) for name in scripts]
    for host in hosts:
        host.set_variable("__wt_script", scripts[host.name])
    inventory.manager.restrict_to_hosts(hosts)
    task = {
        "wt.fleet.ask": {"seconds": seconds, "most_bytes": answer.MOST_BYTES},
        "become": True,
        "register": "__wt_answer",
    }
    # With the free strategy, no host waits for another.
    play = {"hosts": "all", "gather_facts": False, "strategy": "free", "tasks": [task]}
    shared = {"variable_manager": inventory.variable_manager, "loader": inventory.loader}
    with (
        tempfile.TemporaryDirectory(prefix="wt-") as scratch,
        # What Ansible would print is in the results.
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        # No connection is to outlive the run, and one that another run left may never have been checked.
        os.environ.update(WT_SSH_NO_MASTER="1", ANSIBLE_SSH_CONTROL_PATH_DIR=scratch)
        queue = TaskQueueManager(
            inventory=inventory.manager,
            passwords=inventory.passwords,
            forks=inventory.options["forks"],
            run_additional_callbacks=False,
            **shared,
        )
        unfinished = {"msg": "Ansible gave no result"}
        try:
            queue.run(Play.load(play, **shared))
        except AnsibleError as error:
            unfinished = {"msg": f"Ansible stopped: {error}"}
        finally:
            queue.cleanup()
            inventory.loader.cleanup_all_tmp_files()
    results = {host.name: inventory.variable_manager.get_vars(host=host).get("__wt_answer") for host in hosts}
    return {name: _answer(result or unfinished, seconds) for name, result in results.items()}


def _answer(result: Mapping[str, Any], seconds: float) -> Answer:
    if "output" in result:
        return Answer(str(result["output"]), seconds=result["seconds"])
    if "stopped" in result:
        problem = answer.too_slow(seconds) if result["stopped"] == "slow" else answer.TOO_MUCH
        return Answer(problem=problem, seconds=result["seconds"])
    said = str(result.get("msg") or "no reason given").replace("\r", "").strip()[-2000:]
    if _HOST_KEY.search(said):
        return Answer(problem=answer.HOST_KEY)
    return Answer(problem=WtError(said, answer.SUDO_FIX if re.search(r"su(do)? password", said) else ""))
