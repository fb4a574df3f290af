"""What a container leaves for the host to run, by real mounts."""

import os
import subprocess

import pytest

from tests.sandbox.eggs import eventually

pytestmark = pytest.mark.namespaces
LOCAL = ".claude/settings.local.json"


def test_existing_files_are_shielded_and_new_ones_set_aside(container, workspace, sh, capsys):
    setup = (
        "git init -q; echo '*' > .gitignore; mkdir hooks; git config core.hooksPath hooks; echo 1 > .envrc"
    )
    subprocess.run(["sh", "-ec", setup], check=True)
    with container(docker={"work_dir": "/mnt/project"}) as box:
        assert "Read-only" in sh(box, "touch hooks/pre-commit")
        assert sh(box, "echo 2 >> .envrc; cat .envrc") == "1\n2"
        sh(box, f"mkdir .claude; echo mine > {LOCAL}; echo evil > .mcp.json")
        sh(box, "git init -q lib; git -C lib config core.fsmonitor evil")
        eventually(lambda: not os.path.exists(".mcp.json") and not os.path.exists(LOCAL))
        assert sh(box, f"cat {LOCAL}") == "mine"
    assert (workspace / ".envrc").read_text() == "1\n"
    assert "evil" not in (workspace / "lib/.git/config").read_text()
    assert f".envrc, .mcp.json, {LOCAL}, lib/.git/config" in capsys.readouterr().err
