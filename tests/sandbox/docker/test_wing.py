"""A durable terminal whose egg is a container."""

import os
import signal

import pytest

from tests.wing import wings

pytestmark = pytest.mark.namespaces


def test_a_containers_terminal_outlives_the_wing(engine, workspace):
    try:
        pid = wings.start(wing="backend: docker")
        started = wings.client()("terminal_start", label="box")
        assert started["backend"] == "docker"
        os.kill(pid, signal.SIGKILL)
        wings.wt("session", "send", "box", "--enter", "echo in $WT_SESSION_ID; exit 4")
        wings.wt("session", "wait", "box", "--contains", f"in {started['session']}")
        wings.wt("attach", "box", status=4)
        assert engine.created
    finally:
        wings.end_everything()
