"""The life of one account's CA. The command, the role and `wt verify` all come through here."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from cryptography import x509

from wt._errors import WtError
from wt.tls import certificates, nss
from wt.tls.store import LEAF, LEAF_KEY, ROOT, ROOT_KEY, Damaged, Store


@dataclass(frozen=True)
class _Step:
    description: str
    apply: Callable[[], object]


def install(
    store: Store,
    *,
    names: Iterable[str] | None = None,
    trust: bool = True,
    expect: str | None = None,
    dry_run: bool = False,
) -> list[str]:
    """Creates or mends what is needed, and says what. Without `names`, the leaf keeps those it has."""
    wanted = None if names is None else certificates.leaf_names(names)
    if trust and not dry_run:
        nss.require_certutil()
    with nullcontext() if dry_run else store.locked():
        if not store.is_empty():
            # Even a CA that is about to be refused may be the right one, with its key exposed.
            changes = _apply(_mode_steps(store), dry_run)
            root = load_root(store, expect)
            changes += _apply(_leaf_steps(store, root, wanted), dry_run)
        elif expect:
            raise WtError(f"the CA {expect} is gone from {store.path}", replacement_advice(store))
        else:
            changes = [f"create a CA and its localhost certificate in {store.path}"]
            if dry_run:
                return changes + [f"trust the CA in {path}" for path in nss.databases_in_use() if trust]
            root = _create(store, wanted or ())
        return changes + (_apply(_trust_steps(store, root), dry_run) if trust else [])


def renew(store: Store) -> list[str]:
    """For a timer: never makes a CA, and never restores trust that the user withdrew."""
    if store.is_empty():
        raise WtError(f"there is no CA in {store.path}", "run `wt local-cert install`")
    with store.locked():
        return _apply(_leaf_steps(store, load_root(store), None))


def remove(store: Store, *, dry_run: bool = False) -> list[str]:
    """Withdraws trust and keeps the keys. A damaged, expired or replaced CA can be withdrawn too."""
    if store.is_empty():
        return []
    with store.locked():
        marked = store.trusted_fingerprint()
        fingerprints = {marked} if marked else set()
        try:
            fingerprints.add(certificates.fingerprint(store.certificate(ROOT)))
        except Damaged as error:
            if not marked:
                advice = f"delete {certificates.COMMON_NAME!r} in the browser's certificate manager"
                raise WtError(f"{error.cause}, so the root to withdraw is unknown", advice) from None
        steps = [
            _Step(f"withdraw trust from {database}", partial(nss.withdraw, database, fingerprint))
            for database in nss.existing_databases()
            for fingerprint in sorted(fingerprints)
            if nss.holds(database, fingerprint)
        ]
        if marked:
            steps.append(_Step("clear the trust marker", store.unmark))
        return _apply(steps, dry_run)


def load_root(store: Store, expect: str | None = None) -> x509.Certificate:
    """The root, if it is whole, constrained, current, and the one that was expected or trusted."""
    advice = replacement_advice(store)
    try:
        root = store.certificate(ROOT)
        store.key(ROOT_KEY, root)
    except Damaged as error:
        raise WtError(f"the local CA is damaged: {error.cause}", advice) from None
    fault = certificates.constraint_fault(root) or certificates.validity_fault(root, _now())
    if not certificates.is_signed_by(root, root):
        fault = "is damaged: its signature does not verify"
    found = certificates.fingerprint(root)
    for known in (expect, store.trusted_fingerprint()):
        if known and known != found:
            fault = fault or f"was replaced: its SHA-256 is {found}, not {known}"
    if fault:
        raise WtError(f"the CA in {store.path} {fault}", advice)
    return root


def load_leaf(store: Store, root: x509.Certificate) -> x509.Certificate:
    """The leaf, if a server could use it now."""
    leaf = store.certificate(LEAF)
    store.key(LEAF_KEY, leaf)
    if fault := certificates.leaf_fault(leaf, root, _now()):
        raise Damaged(f"{store.path / LEAF} {fault}")
    return leaf


def replacement_advice(store: Store) -> str:
    return (
        "a CA is never replaced for you: restore its files, or run `wt local-cert remove`, "
        f"move {store.path} away and install again"
    )


def _create(store: Store, names: Iterable[str]) -> x509.Certificate:
    key = certificates.new_key()
    root = certificates.new_root(key, _now())
    with store.created() as staged:
        staged.write_key(ROOT_KEY, key)
        staged.write_certificate(ROOT, root)
        _issue_leaf(staged, root, names)
    return root


def _issue_leaf(store: Store, root: x509.Certificate, names: Iterable[str]) -> None:
    # Keeping the key makes a renewal one rename, so a server never reads a pair that does not match.
    try:
        key = store.key(LEAF_KEY)
    except Damaged:
        key = certificates.new_key()
        store.write_key(LEAF_KEY, key)
    store.write_certificate(LEAF, certificates.new_leaf(root, store.key(ROOT_KEY, root), key, names, _now()))


def _mode_steps(store: Store) -> list[_Step]:
    return [
        _Step(f"change the mode of {path} from {mode:04o} to {right:04o}", partial(path.chmod, right))
        for path, mode, right in store.loose_modes()
    ]


def _leaf_steps(store: Store, root: x509.Certificate, wanted: tuple[str, ...] | None) -> list[_Step]:
    names = wanted or _present_names(store)
    try:
        leaf = load_leaf(store, root)
    except Damaged as error:
        reason = error.cause
    else:
        if set(certificates.names_of(leaf)) != set(names):
            reason = f"its names become {', '.join(names)}"
        elif certificates.is_due(leaf, root, _now()):
            reason = f"it expires on {leaf.not_valid_after_utc:%Y-%m-%d}"
        else:
            return []
    return [_Step(f"reissue the localhost certificate: {reason}", partial(_issue_leaf, store, root, names))]


def _present_names(store: Store) -> tuple[str, ...]:
    try:
        return certificates.leaf_names(certificates.local_names_of(store.certificate(LEAF)))
    except Damaged:
        return certificates.DEFAULT_NAMES


def _trust_steps(store: Store, root: x509.Certificate) -> list[_Step]:
    steps = [
        _Step(f"trust the CA in {database}", partial(nss.add, database, root))
        for database in nss.databases_in_use()
        if not nss.trusts(database, root)
    ]
    if not store.trusted_fingerprint():
        steps.append(
            _Step("set the trust marker", partial(store.mark_trusted, certificates.fingerprint(root)))
        )
    return steps


def _apply(steps: list[_Step], dry_run: bool = False) -> list[str]:
    if not dry_run:
        for step in steps:
            step.apply()
    return [step.description for step in steps]


def _now() -> datetime:
    return datetime.now(UTC)
