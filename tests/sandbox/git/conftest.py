import subprocess
import tempfile

import pytest

from tests.sandbox.docker.engine import Engine

SETTINGS = """
[user]
name = test
email = test@example.test
[init]
defaultBranch = main
[protocol "file"]
allow = always
"""


@pytest.fixture(params=["linux", "docker"])
def flags(request, monkeypatch):
    """Runs a test on each backend."""
    if request.param == "linux":
        yield []
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        engine = Engine(directory)
        monkeypatch.setenv("DOCKER_HOST", f"unix://{engine.path}")
        yield ["--backend", "docker"]
        engine.die()
        for container in list(engine.containers.values()):
            if container.process:
                container.process.kill()


@pytest.fixture
def host(home, workspace):
    """Runs a script outside any egg, in a repository with one commit."""
    (home / ".gitconfig").write_text(SETTINGS)

    def run(script):
        result = subprocess.run(["sh", "-ec", script], cwd=workspace, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout.rstrip()

    run("git init -q; echo one > file; git add file; git commit -qm first")
    return run
