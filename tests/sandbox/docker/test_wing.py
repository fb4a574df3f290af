"""A durable terminal whose egg is a container."""

import os
import signal

import pytest

from tests.wing import wings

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
