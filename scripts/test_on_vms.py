"""`make test-vm`: the Molecule scenarios, then the pytest tests that boot VMs of their own."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from junitparser import JUnitXml

from wt.fleet.settings import Settings

ROOT = Path(__file__).resolve().parents[1]
SCENARIOS = sorted(path.parent.name for path in ROOT.glob("molecule/*/molecule.yml"))
PYTEST = "pytest"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave the VM running")
    parser.add_argument("--step", default="test", help="one Molecule command, such as verify or destroy")
    parser.add_argument("names", nargs="*", metavar="SCENARIO")
    arguments = parser.parse_args()
    known = [*SCENARIOS, PYTEST]
    if unknown := set(arguments.names) - set(known):
        parser.error(f"there is no scenario {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    lines, passed = [], True
    for name in arguments.names or (known if arguments.step == "test" else SCENARIOS):
        started = time.monotonic()
        good, verdict = run(name, arguments.step, arguments.keep)
        lines.append(f"{name:<12}{time.monotonic() - started:5.0f} s  {verdict}")
        passed &= good
    print("", *lines, sep="\n")
    return 0 if passed else 1


def run(name: str, step: str, keep: bool) -> tuple[bool, str]:
    if keep and step == "test" and name != PYTEST:
        # Molecule keeps a VM by skipping every destroy, also the one that gives a test a new VM.
        run(name, "destroy", keep=False)
    scratch = ROOT / "build" / "test-vm" / name
    report = scratch / "junit.xml"
    report.unlink(missing_ok=True)
    environment = os.environ | {
        "WINGTHING_DIR": str(scratch / "state"),
        # Named outright, so that a test with a scratch HOME can still find the guests' images.
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "PYTEST_ADDOPTS": f"{os.environ.get('PYTEST_ADDOPTS', '')} --junitxml='{report}'",
    }
    if name == PYTEST:
        command = ["pytest", "-m", "vm"]
    else:
        command = ["molecule", "--base-config", "molecule/shared/base.yml", step, "--scenario-name", name]
        command += ["--destroy", "never"] if keep and step == "test" else []
        environment |= molecule_environment(scratch)
        if step in ("test", "destroy"):
            # An interrupted run leaves a dead link to its VM's inventory, which fails the first step.
            (scratch / "molecule/inventory/lab.yml").unlink(missing_ok=True)
    try:
        status = subprocess.run(command, cwd=ROOT, env=environment).returncode
    finally:
        # Molecule leaves the VM running when it is interrupted.
        if step == "test" and not keep:
            subprocess.run(["wt", "lab", "down"], env=environment)
    if status:
        return False, "FAILED"
    return judge(report) if step in ("test", "verify") else (True, "done")


def molecule_environment(scratch: Path) -> dict[str, str]:
    """The settings of `wt fleet`: this collection, Mitogen, and host keys that are checked."""
    return Settings().environment() | {
        "ANSIBLE_HOME": str(scratch / "ansible"),
        "MOLECULE_EPHEMERAL_DIRECTORY": str(scratch / "molecule"),
        "MOLECULE_GLOB": "molecule/*/molecule.yml",
    }


def judge(report: Path) -> tuple[bool, str]:
    """Molecule is content when it finds no tests, and pytest when it skips them all."""
    cases = [case for suite in JUnitXml.fromfile(str(report)) for case in suite] if report.exists() else []
    passed = sum(case.is_passed for case in cases)
    if not passed:
        return False, "FAILED: no test ran"
    return True, f"{passed} passed, {len(cases) - passed} skipped"


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
