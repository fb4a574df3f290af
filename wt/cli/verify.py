"""`wt verify`: attempt what the sandbox must refuse, inspect the host, and report."""

from __future__ import annotations

import argparse
import io
import json
import os
import signal
import sys

from wt._errors import WtError
from wt._text import printable
from wt.verify import reports, runner, table
from wt.verify.model import Report


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a locale must not cost the verdict
    if options.config == "":
        raise WtError("--config was given an empty path", "name a policy file")
    config = os.path.abspath(os.path.expanduser(options.config)) if options.config else ""
    backend = options.backend or runner.backend_of(config)
    suites = runner.suites(backend, config)
    if options.list:
        _list(runner.claims(suites), as_json=options.format == "json")
        return 0

    waivers = []
    if options.waivers is not None:
        from wt.verify.waivers import read

        waivers = read(options.waivers, runner.known_ids(suites))
    if options.output is not None:
        if os.path.realpath(options.output) in map(os.path.realpath, filter(None, (config, options.waivers))):
            raise WtError(
                f"--output would replace {options.output}, which is to be read", "name another file"
            )
        # Emptied first, so that a run that is cut short cannot leave an earlier verdict in place.
        _write(options.output, "")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))  # so that the canaries are removed

    host = runner.verify(
        suites, backend, config=config, only=options.only, skip=options.skip, waivers=waivers
    )
    report = Report((host,))
    if options.output is not None:
        _write(options.output, _render(report, options.format, options.verbose))
    shown = options.format if options.output is None else "text"
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    print(_render(report, shown, options.verbose, colour=colour), end="", flush=True)
    return report.exit_status


def _render(report: Report, format: str, verbose: bool, *, colour: bool = False) -> str:
    if format == "text":
        return table.render(report, colour=colour, verbose=verbose)
    return reports.render(format, report)


def _write(path: str, text: str) -> None:
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def _list(claims: dict[str, str], *, as_json: bool) -> None:
    if as_json:
        checks = [{"id": id, "claim": claim} for id, claim in claims.items()]
        print(json.dumps({"version": 1, "checks": checks}, indent=2))
        return
    for id, claim in claims.items():
        print(printable(f"{id:<24} {claim}"))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="wt verify",
        description="Start real eggs, attempt what they must refuse, and inspect this host. "
        "Run it as the account that runs the agents.",
        epilog="Exits with 0 when all holds, 1 when something does not, and 2 when it could not find out.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--backend", choices=["linux", "docker"], help="default: linux")
    add("--config", metavar="FILE", help="also prove each rule of this policy, for the working directory")
    add(
        "--only", metavar="IDS", action="append", default=[], help="ids, groups or globs, with commas between"
    )
    add("--skip", metavar="IDS", action="append", default=[], help="leave these out")
    add("--waivers", metavar="FILE", help="failures to accept, each with a reason and an expiry; - for stdin")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--format", choices=["text", *reports.FORMATS], default="text")
    formats.add_argument("--json", dest="format", action="store_const", const="json", help="--format json")
    add("--output", metavar="FILE", help="write the report here, and print the table")
    add("-v", "--verbose", action="store_true", help="show every attempt, inside the egg and outside")
    add("--list", action="store_true", help="list the checks, and run none")
    return parser
