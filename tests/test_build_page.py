import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_every_package_is_pinned_by_version_and_hash_and_names_no_registry():
    text = (ROOT / "package-lock.json").read_text()
    locked = {name: entry for name, entry in json.loads(text)["packages"].items() if name}
    wanted = json.loads((ROOT / "package.json").read_text())["dependencies"]
    assert {name.removeprefix("node_modules/"): entry["version"] for name, entry in locked.items()} == wanted
    assert all(entry["integrity"].startswith("sha512-") for entry in locked.values())
    assert not re.search("://|resolved", text)


@pytest.mark.parametrize("npm, cause", [(None, "npm is not installed"), ("exit 1", "npm failed")])
def test_a_build_goes_on_without_npm_and_keeps_no_other_version(tmp_path, npm, cause):
    for name in ("scripts/build_page.py", "package.json", "package-lock.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    stale = tmp_path / "wt/roost/static/vendor/xterm.js"
    stale.parent.mkdir(parents=True)
    stale.touch()
    if npm:
        (tmp_path / "npm").write_text(f"#!/bin/sh\n{npm}\n")
        (tmp_path / "npm").chmod(0o755)
    command = [sys.executable, tmp_path / "scripts/build_page.py"]
    result = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True, check=True)
    assert cause in result.stderr
    assert not stale.exists()
