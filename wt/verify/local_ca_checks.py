"""The CA's checks themselves, apart from their claims because importing cryptography is slow."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from wt._errors import WtError
from wt.tls import authority, certificates, nss
from wt.tls.store import LEAF, ROOT, Store
from wt.verify.model import Status


@dataclass(frozen=True)
class Expectation:
    provisioned: bool
    fingerprint: str | None
    trust: bool


class Verdict(NamedTuple):
    status: Status
    observed: str
    fix: str = ""


_MEND = "provision this host again, or run `wt local-cert install`"


def judge(id: str, directory: Path, expected: Expectation) -> Verdict:
    store = Store(directory)
    try:
        if store.is_empty():
            if expected.provisioned:
                return Verdict("fail", f"there is no CA in {directory}", authority.replacement_advice(store))
            return Verdict("n/a", f"there is no CA in {directory}, and none was provisioned")
        return _CHECKS[id](store, expected)
    except WtError as error:
        return Verdict("fail", error.cause, error.fix or authority.replacement_advice(store))


def _keys_private(store: Store, _expected: Expectation) -> Verdict:
    if loose := store.loose_modes():
        observed = "; ".join(f"{path} has mode {mode:04o}, not {right:04o}" for path, mode, right in loose)
        return Verdict("fail", observed, f"{_MEND}; if another account may have read a key, replace the CA")
    return Verdict("pass", f"{store.path} and its keys are closed to other accounts")


def _constrained(store: Store, _expected: Expectation) -> Verdict:
    root = store.certificate(ROOT)
    if fault := certificates.constraint_fault(root):
        return Verdict("fail", f"{store.path / ROOT} {fault}", authority.replacement_advice(store))
    observed = "critical constraints to localhost, 127.0.0.0/8 and ::1; path length 0"
    if not certificates.closes_email_and_uri(root):
        observed += "; email and URI names are open, as in every CA that Wingthing makes"
    return Verdict("pass", observed)


def _identity(store: Store, expected: Expectation) -> Verdict:
    if expected.provisioned and not expected.fingerprint:
        return Verdict(
            "fail", "the host has lost its record of this CA", "check the CA, then provision again"
        )
    root = authority.load_root(store, expected.fingerprint)
    fingerprint = certificates.fingerprint(root)
    if not expected.fingerprint and not store.trusted_fingerprint():
        return Verdict("n/a", f"the CA {fingerprint[:12]} is whole, but was never provisioned or trusted")
    return Verdict(
        "pass", f"SHA-256 {fingerprint[:12]}, as on record, until {root.not_valid_after_utc:%Y-%m-%d}"
    )


def _leaf(store: Store, _expected: Expectation) -> Verdict:
    root = store.certificate(ROOT)
    try:
        leaf = authority.load_leaf(store, root)
    except WtError as error:
        return Verdict("fail", error.cause, _MEND)
    expiry = leaf.not_valid_after_utc
    # Half of the renewal window, so that a daily timer has failed many times before this does.
    if expiry - datetime.now(UTC) < certificates.RENEWAL_WINDOW / 2:
        fix = _MEND if expiry < root.not_valid_after_utc else authority.replacement_advice(store)
        return Verdict("fail", f"{store.path / LEAF} expires on {expiry:%Y-%m-%d}, and was not renewed", fix)
    return Verdict("pass", f"valid for {', '.join(certificates.names_of(leaf))} until {expiry:%Y-%m-%d}")


def _trust(store: Store, expected: Expectation) -> Verdict:
    if not expected.trust and not store.trusted_fingerprint():
        return Verdict("n/a", "trust was neither provisioned nor installed")
    root, databases = store.certificate(ROOT), nss.databases_in_use()
    try:
        lacking = [str(database) for database in databases if not nss.trusts(database, root)]
    except WtError as error:
        return Verdict("error", error.cause, error.fix)
    if lacking:
        return Verdict("fail", f"{store.path / ROOT} is not trusted in {', '.join(lacking)}", _MEND)
    return Verdict("pass", f"read back from {', '.join(map(str, databases))}, for servers only")


_CHECKS = {
    "ca.keys_private": _keys_private,
    "ca.constrained": _constrained,
    "ca.identity": _identity,
    "ca.leaf": _leaf,
    "ca.trust": _trust,
}
