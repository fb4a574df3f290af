"""wt doctor: find out whether eggs can run on this host, and repair it."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict

from wt._text import printable, tell
from wt.host.converge import Outcome
from wt.host.findings import NOT_PROVISIONED
from wt.host.system import Host
from wt.verify import doctor


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    host = Host()
    outcome, refusals = doctor.repair(host) if options.fix else (Outcome(), [])
    for message in (*outcome.warnings, *map(str, refusals)):
        tell(message)
    diagnosis = doctor.diagnose(host)
    repaired = [change.reason for change in outcome.changes]
    if options.json:
        print(json.dumps({"version": 1, **asdict(diagnosis), "repaired": repaired}, indent=2))
    else:
        print("\n".join(map(printable, _lines(diagnosis, repaired))))
    return 1 if refusals else diagnosis.exit_status


def _lines(diagnosis: doctor.Diagnosis, repaired: list[str]) -> list[str]:
    lines = [f"repaired: {reason}" for reason in repaired]
    for check in diagnosis.checks:
        if not check.observed.endswith(NOT_PROVISIONED):
            lines.append(f"{check.status:<5} {check.id:<19} {check.observed}")
        if check.fix:
            lines.append(f"{'':<26}fix: {check.fix}")
    verdict = "available" if diagnosis.available else "NOT AVAILABLE"
    return [*lines, "", f"Sandbox for {diagnosis.user}: {verdict}"]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="wt doctor",
        description="Start a real egg, and compare this host with what was provisioned. "
        "Under sudo, the egg is started as the account that called sudo.",
        epilog="Exits with 0 when all holds, 1 when something does not, and 2 when it could not find out.",
        allow_abbrev=False,
    )
    parser.add_argument("--fix", action="store_true", help="repair what the roles would; needs root")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser
