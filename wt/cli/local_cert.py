"""`wt local-cert`: this account's certificate authority for localhost."""

from __future__ import annotations

import argparse
import json
import re
from dataclasses import asdict

from wt._errors import WtError
from wt._text import printable, tell
from wt.tls import authority
from wt.tls.status import Status, inspect
from wt.tls.store import Store


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    store = Store.of_this_account()
    changes = []
    if options.action == "install":
        changes = authority.install(
            store,
            names=options.name,
            trust=not options.no_trust,
            expect=options.expect,
            dry_run=options.dry_run,
        )
    elif options.action == "renew":
        changes = authority.renew(store)
    elif options.action == "remove":
        changes = authority.remove(store, dry_run=options.dry_run)

    status = inspect(store)
    if options.json:
        print(json.dumps({"version": 1, "changes": changes, **asdict(status)}, indent=2))
    else:
        for change in changes:
            print("would" if options.dry_run else "done:", printable(change))
        _print(status)
        for problem in status.problems:
            tell(str(WtError(**problem)))
    return int(options.action == "status" and bool(status.problems))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="wt local-cert", description="Manage a certificate authority that can certify only localhost."
    )
    parser.set_defaults(dry_run=False)
    actions = parser.add_subparsers(dest="action", required=True)
    install = actions.add_parser("install", help="create what is missing, and have Chromium trust the CA")
    install.add_argument(
        "--name", action="append", help="another name for the certificate, such as app.localhost; repeatable"
    )
    install.add_argument("--no-trust", action="store_true", help="leave the trust stores alone")
    install.add_argument("--expect", metavar="SHA256", type=_fingerprint, help="refuse any CA but this one")
    status = actions.add_parser("status", help="show the files, their expiry and where the CA is trusted")
    renew = actions.add_parser("renew", help="reissue the certificate if it expires within 30 days")
    remove = actions.add_parser("remove", help="withdraw trust, and keep the keys")
    for action in (install, remove):
        action.add_argument("--dry-run", action="store_true", help="list the changes, and make none")
    for action in (install, status, renew, remove):
        action.add_argument("--json", action="store_true", help="print JSON")
    return parser


def _fingerprint(text: str) -> str:
    digits = text.strip().replace(":", "").lower()
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise argparse.ArgumentTypeError("a SHA-256 fingerprint has 64 hexadecimal digits")
    return digits


def _print(status: Status) -> None:
    rows = [("directory", status.directory)]
    if not status.exists and not status.problems:
        rows.append(("CA", "none; `wt local-cert install` creates one"))
    if status.ca_expires:
        rows.append(("CA", f"{status.ca_certificate}, until {status.ca_expires[:10]}"))
        rows.append(("SHA-256", str(status.ca_sha256)))
    if status.expires:
        rows.append(("certificate", f"{status.certificate}, until {status.expires[:10]}"))
        rows += [("key", str(status.key_file)), ("names", ", ".join(status.names))]
    rows += [("trusted in" if trusts else "not trusted", path) for path, trusts in status.databases.items()]
    for label, value in rows:
        print(f"{label:<13}{printable(value)}")
