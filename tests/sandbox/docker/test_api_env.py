"""`env` is for the command, on this backend too."""

import os

import pytest

import wt

pytestmark = pytest.mark.namespaces
SCRIPT = "cat .env; echo $GIVEN"


@pytest.fixture
def env(home, workspace, tmp_path):
    (home / ".wingthing").mkdir(0o700)
    (home / ".wingthing/egg.yaml").write_text("fs: [deny:./.env]\nenv: [GIVEN]")
    (workspace / ".env").write_text("denied\n")
    elsewhere = {
        "HOME": str(tmp_path),
        "WINGTHING_DIR": str(tmp_path),
        "DOCKER_HOST": f"unix://{tmp_path}/none",
    }
    return {"PATH": os.defpath, "GIVEN": "given", **elsewhere}


def test_the_policy_and_the_daemon_of_a_run_are_the_callers(engine, env):
    assert wt.run(SCRIPT, shell=True, backend="docker", env=env, capture_output=True).stdout == b"given\n"
    assert engine.created


def test_so_are_a_containers(env):
    with wt.Container() as box:
        assert box.run(SCRIPT, shell=True, env=env, capture_output=True).stdout == b"given\n"
