"""wt fleet: work on the hosts of an Ansible inventory."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from typing import Any

# Ansible's own options, under its own names: (flags, value's name or None, help)
_ANSIBLE_OPTIONS = [
    (("-l", "--limit"), "PATTERN", "only the hosts that match"),
    (("-D", "--diff"), None, "show each change"),
    (("-e", "--extra-vars"), "VARS", "KEY=VALUE, YAML, JSON or @FILE; may be repeated"),
    (("-f", "--forks"), "N", "hosts to work on at once (default: 20)"),
    (("-u", "--user"), "USER", "log in as this account"),
    (("--private-key",), "FILE", "log in with this key"),
    (("-k", "--ask-pass"), None, "ask for the SSH password"),
    (("-K", "--ask-become-pass"), None, "ask for the sudo password"),
    (("--become-password-file",), "FILE", "read the sudo password from a file"),
    (("-J", "--ask-vault-pass"), None, "ask for the vault password"),
    (("--vault-password-file",), "FILE", "read the vault password from a file"),
]


class _PassToAnsible(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        flag = self.option_strings[-1]
        namespace.ansible = [*namespace.ansible, flag if self.nargs == 0 else f"{flag}={values}"]


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)

    # Importing Ansible takes too long for --help.
    from wt.fleet.outcome import Outcome
    from wt.fleet.playbook import Event, Playbook
    from wt.fleet.progress import Display, summary

    playbook = Playbook(options.command, options.ansible)
    outcome = Outcome(check="--check" in options.ansible)
    with Display(outcome.check) as display:

        def follow(event: Event) -> None:
            for step in outcome.add(event):
                display.show(step)

        ansible_status = playbook.run(follow)
    status = outcome.exit_status(ansible_status)
    print(json.dumps(outcome.as_json(), indent=2) if options.json else summary(outcome))
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="wt fleet", description="Work on an Ansible inventory's hosts.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    provision = commands.add_parser(
        "provision",
        help="make hosts ready to run eggs",
        description="Make hosts ready to run eggs.",
        epilog="Exits 0 if every host is provisioned, 1 if one failed, 2 if it could not find out.",
        allow_abbrev=False,
    )
    provision.set_defaults(ansible=[])
    provision.add_argument(
        "-i", "--inventory", action=_PassToAnsible, required=True, help="a file or directory; may be repeated"
    )
    provision.add_argument("-C", "--check", action=_PassToAnsible, nargs=0, help="list changes, make none")
    for flags, value, summary in _ANSIBLE_OPTIONS:
        provision.add_argument(
            *flags, action=_PassToAnsible, nargs=None if value else 0, metavar=value, help=summary
        )
    provision.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser
