"""Decides whether an egg may reach a host, and at which addresses."""

from __future__ import annotations

from collections.abc import Iterable

from wt._hostnames import covering, is_address
from wt._record import Record
from wt.egress.addresses import Scope, scope_of, unwrapped
from wt.egress.host_network import HostNetwork
from wt.egress.outcomes import Outcome

LOOPBACK = ("127.0.0.1", "::1")


class Verdict(Record):
    outcome: Outcome
    # The only addresses that may be dialled. Empty for a refusal, and for a name that did not resolve.
    addresses: tuple[str, ...] = ()


class Rules(Record):
    domains: frozenset[str]
    private_literals: frozenset[str]
    observe: bool
    ceiling: frozenset[str] | None
    local_ports: frozenset[int]

    def judge(self, host: str, port: int, network: HostNetwork) -> Verdict:
        """`host` is canonical."""
        if host in ("localhost", *LOOPBACK) or host.endswith(".localhost"):
            forwarded = port in self.local_ports
            return Verdict(Outcome.FORWARDED, LOOPBACK) if forwarded else Verdict(Outcome.UNLISTED_PORT)
        scope = _scope(host, network) if is_address(host) else None
        if scope is Scope.FORBIDDEN:
            return Verdict(Outcome.FORBIDDEN)
        if self.ceiling is not None and self.ceiling.isdisjoint(covering(host)):
            return Verdict(Outcome.CEILING)
        if scope is Scope.PRIVATE:
            listed = host in self.private_literals
            return Verdict(Outcome.ALLOWED_PRIVATE, (host,)) if listed else Verdict(Outcome.UNLISTED_PRIVATE)

        listed = not self.domains.isdisjoint(covering(host))
        if not listed and not self.observe:
            return Verdict(Outcome.UNLISTED)
        outcome = Outcome.ALLOWED if listed else Outcome.OBSERVED
        if scope is Scope.PUBLIC:
            return Verdict(outcome, (host,))
        # Only now: a query for a refused name would carry data out through DNS.
        answers = _resolve(host, network)
        return (
            Verdict(outcome, answers) if _all_public(answers, network) else Verdict(Outcome.RESOLVES_PRIVATE)
        )


def _resolve(name: str, network: HostNetwork) -> tuple[str, ...]:
    try:
        return tuple(network.resolve(name))
    except OSError:
        return ()


def _all_public(addresses: Iterable[str], network: HostNetwork) -> bool:
    return all(_scope(address, network) is Scope.PUBLIC for address in addresses)


def _scope(address: str, network: HostNetwork) -> Scope:
    scope = scope_of(address)
    return Scope.PRIVATE if scope is Scope.PUBLIC and network.is_own(unwrapped(address)) else scope
