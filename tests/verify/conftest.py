import os
import sys
from pathlib import Path

import pytest

from wt.policy import ceiling
from wt.sandbox import launcher
from wt.verify import runner


@pytest.fixture
def without(monkeypatch):
    """Start every egg with these layers of the sandbox taken out."""

    def sabotage(*layers):
        script = str(Path(__file__).with_name("sabotaged_launcher.py"))
        monkeypatch.setattr(launcher, "argv", lambda _: [sys.executable, "-I", script, "+".join(layers)])

    return sabotage


@pytest.fixture
def check():
    """Run some checks, and give their results by id."""

    def run(*only, skip=(), config=""):
        suites = runner.suites("linux", str(config))
        report = runner.verify(suites, "linux", only=only, skip=skip, config=str(config))
        return {result.id: result for result in report.results}

    return run


@pytest.fixture
def set_ceiling(tmp_path, monkeypatch):
    """Give wt verify a ceiling. Returns the layer that gives its eggs the same one."""

    def write(text):
        path = tmp_path / "policy.yaml"
        path.write_text(text)
        path.chmod(0o644)
        monkeypatch.setattr(ceiling, "SYSTEM", ceiling.Location(str(path), os.getuid()))
        return f"ceiling_at={path}"

    return write
