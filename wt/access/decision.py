"""`decide`: whether a caller may do a thing. Every call of every transport comes through it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from wt._errors import WtError
from wt.access import clients, workspaces
from wt.access.clients import Client, Clients
from wt.access.grants import GRANTS, OPERATOR

SANDBOXED = "wingthing-sandbox"
OUTER_BOUNDARY = "outer-boundary"
# No client can have this name.
OPERATORS_NAME = "(operator)"


class RefusedError(WtError):
    """The rules do not allow it."""


@dataclass(frozen=True)
class Rules:
    """What the operator has set. A reload replaces all of it at once."""

    owner: str
    home: str
    clients: Clients = field(default_factory=Clients)
    paths: tuple[str, ...] = ()
    allow_unsandboxed: bool = False
    locked: bool = False


@dataclass(frozen=True)
class Caller:
    """What a transport established when the connection opened. No argument of a call can change it."""

    client: str = ""
    unsandboxed: bool = False
    # The person at the command line.
    operator: bool = False
    cwd: str = ""

    @property
    def actor(self) -> str:
        return OPERATORS_NAME if self.operator else self.client or clients.DEFAULT

    @property
    def isolation(self) -> str:
        return OUTER_BOUNDARY if self.unsandboxed else SANDBOXED


@dataclass(frozen=True)
class Need:
    """What a call asks for. With nothing set, only to connect."""

    grant: str = ""
    # A workspace, with its links resolved.
    directory: str = ""
    # The record of the session that it acts on.
    session: Mapping[str, str] | None = None
    # It starts, or types into, something that has no sandbox.
    unsandboxed: bool = False
    # It starts a session. Gives a principal's running sessions, and its starts in the last hour.
    usage: Callable[[str], tuple[int, int]] | None = None


def principal(rules: Rules, caller: Caller) -> str:
    name = rules.clients.listed.get(caller.actor, Client()).owner or caller.actor
    return rules.owner if caller.operator or name == clients.DEFAULT else name


def decide(rules: Rules, caller: Caller, need: Need) -> Client:
    """Raises RefusedError, or gives the terms on which the caller is allowed."""
    if (caller.unsandboxed or need.unsandboxed) and not rules.allow_unsandboxed:
        fix = "on a machine that is itself the sandbox, run `wt wing config set allow_unsandboxed=true`"
        raise RefusedError("--unsandboxed needs `allow_unsandboxed: true` in wing.yaml", fix)
    if caller.operator:
        return Client(grants=frozenset((*GRANTS, OPERATOR)))

    client = _admit(rules, caller)
    if need.grant and need.grant not in client.grants:
        raise RefusedError(f"the client {caller.actor} lacks the grant {need.grant}")
    if need.session is not None and need.session.get("owner") != principal(rules, caller):
        raise RefusedError("the session is another principal's")
    if need.unsandboxed and not caller.unsandboxed:
        raise RefusedError("that session has no sandbox, and this client was not started with --unsandboxed")
    directory = need.directory
    if need.session is not None:
        directory = need.session.get("cwd", "/")
        # It was judged as it started. What it has written there since must not put it out of reach.
        if need.session.get("client") != OPERATORS_NAME and workspaces.root(
            directory, rules.paths, rules.home
        ):
            directory = ""
    if directory and (objection := workspaces.objection(directory, rules.paths, rules.home, caller.cwd)):
        fix = "give a project's directory as cwd, or ask the operator to name this one in `paths`"
        raise RefusedError(f"a client may not work in {directory}: {objection}", fix)
    if need.usage:
        _check_bounds(client, *need.usage(principal(rules, caller)))
    return client


def allows(rules: Rules, caller: Caller, need: Need) -> bool:
    try:
        decide(rules, caller, need)
    except RefusedError:
        return False
    return True


def _admit(rules: Rules, caller: Caller) -> Client:
    if rules.locked:
        raise RefusedError("this wing is locked, and serves no client", "set `locked: false` in wing.yaml")
    if caller.actor == rules.owner:
        raise RefusedError("the owner's id is not a client's name")
    client = rules.clients.listed.get(caller.actor)
    unnamed = not caller.client or (caller.client == clients.DEFAULT and client is None)
    if rules.clients.require_client and unnamed:
        raise RefusedError("clients.yaml sets require_client", "pass --client NAME")
    if client is None and rules.clients.listed:
        fix = "pass --client with a name that it lists, or add this one and reload the wing"
        raise RefusedError(f"clients.yaml does not list the client {caller.actor}", fix)
    return client or Client(grants=frozenset(GRANTS))


def _check_bounds(client: Client, running: int, started: int) -> None:
    if 0 < client.max_sessions <= running:
        raise RefusedError(f"max_sessions is {client.max_sessions}, and is reached", "stop a session first")
    if 0 < client.max_spawns_per_hour <= started:
        limit = client.max_spawns_per_hour
        raise RefusedError(f"max_spawns_per_hour is {limit}, and is reached", "wait, or reuse a session")
