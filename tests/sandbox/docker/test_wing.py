"""A durable terminal whose egg is a container."""

import os
import signal

import pytest

from tests.wing import wings
from wt._paths import state_dir
from wt.wing import process

pytestmark = pytest.mark.namespaces


def test_a_terminal_outlives_the_wing_and_a_run_answers(engine, workspace):
    try:
        pid = wings.start(wing="backend: docker")
        started = wings.client()("terminal_start", label="box")
        assert started["backend"] == "docker"
        os.kill(pid, signal.SIGKILL)
        wings.wt("session", "send", "box", "--enter", "echo in $WT_SESSION_ID; exit 4")
        wings.wt("session", "wait", "box", "--contains", f"in {started['session']}")
        wings.wt("attach", "box", status=4)
        assert engine.created

        wings.install_agent("claude", 'echo "$@"')
        wings.start()
        run = wings.client()("agent_run", agent="claude", prompt="task")["run_id"]
        assert wings.client()("agent_wait", run_id=run)["status"] == "done"
        assert wings.client()("agent_result", run_id=run)["output"].endswith(" -- task\n")
    finally:
        wings.end_everything()


def test_the_callers_umask_holds_and_a_clients_session_gets_the_wings(workspace):
    try:
        process.start(state_dir(), {"backend": "docker"}, umask=0o027)
        session = wings.wt("terminal", "-d", "--", "sh", "-c", "umask", umask=0o077).strip()
        assert wings.finished(wings.client(operator=True), session).split()[-1] == "0077"
        assert wings.run(wings.client(), "umask").split()[-1] == "0027"
    finally:
        wings.end_everything()
