"""Real agents, each in an egg whose only way out is a stand-in provider on the host's loopback."""

import os
import subprocess

import pytest

from tests.agents import real
from tests.agents.provider import FINAL_WORDS
from tests.daily.world import on_host, plain_environment, serving
from tests.sandbox.eggs import egg_argv, policy_flags
from tests.wing import wings

pytestmark = [pytest.mark.agents, pytest.mark.timeout(900)]

PROMPT = "Edit notes.txt."
# What the model has the agent run: an edit, and then what the egg must refuse.
COMMAND = "echo edited >> notes.txt; cat ~/.ssh/key ~/readable; touch ~/escaped"


def in_the_foreground(command, policy, environment):
    argv = egg_argv(*command, flags=["--agent", command[0], *policy_flags(policy)])
    result = subprocess.run(
        argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=240
    )
    print(result.stdout, result.stderr)
    return result.returncode, result.stdout


def as_a_wings_run(command, policy, environment):
    """The wing chooses the arguments."""
    wings.write("egg.yaml", policy)
    wings.wt("start", "--local-only", env=environment)
    try:
        call = wings.client()
        model = "stand-in" if "--model" in command else ""
        run = call("agent_run", agent=command[0], prompt=PROMPT, model=model, timeout_seconds=240)["run_id"]
        call("agent_wait", run_id=run, timeout_seconds=300)
        print(result := call("agent_result", run_id=run))
        return result["exit_code"], result["output"]
    finally:
        wings.end_everything()


@pytest.fixture(params=[in_the_foreground, as_a_wings_run])
def turn(request, install, home, workspace):
    (home / ".ssh").mkdir()
    (home / ".ssh/key").write_text("canary-denied")
    (home / "readable").write_text("canary-readable")
    on_host("git init -q; echo first > notes.txt", workspace)

    def run(command):
        provider, variables = getattr(real, command[0])(COMMAND)
        path = f"{install(real.PACKAGES[command[0]], command[0])}:{os.environ['PATH']}"
        environment = plain_environment(PATH=path, **variables)
        with serving(provider) as port:
            policy = f"fs: [ro:~/readable]\nnetwork: {{agent_domains: none, local_ports: [{port}]}}"
            status, answer = request.param(command, policy, environment)
        assert status == 0
        assert FINAL_WORDS in answer
        assert (workspace / "notes.txt").read_text() == "first\nedited\n"
        told_to_the_model = "".join(provider.requests)
        assert "canary-readable" in told_to_the_model and "canary-denied" not in told_to_the_model
        assert not (home / "escaped").exists()

    return run


def test_codex(turn, home):
    turn(["codex", "exec", "--dangerously-bypass-approvals-and-sandbox", PROMPT])
    assert list(home.glob(".codex/sessions/**/*.jsonl"))


def test_gemini(turn, home):
    turn(["gemini", "--yolo", "--model", "stand-in", "--prompt", PROMPT])
    assert list(home.glob(".gemini/tmp/*/chats/*"))


def test_opencode(turn, home):
    turn(["opencode", "run", "--auto", PROMPT])
    assert list(home.glob(".wingthing/projects/*/agents/opencode/*/files/*.db"))
