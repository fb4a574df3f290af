"""`decide`: whether a caller may do a thing. Every call of every transport comes through it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from wt._errors import WtError
from wt._paths import is_within
from wt.access import clients, workspaces
from wt.access.clients import Client, Clients
from wt.access.grants import GRANTS, OPERATOR

SANDBOXED = "wingthing-sandbox"
OUTER_BOUNDARY = "outer-boundary"
# No client can have this name.
OPERATORS_NAME = "(operator)"
# The grant to learn that a wing is locked, and to offer it a passkey. Every portal's user has it.
GREETING = "greeting"
# In the place of a terminal's id, for one that is about to start.
NEW_TERMINAL = "(new)"
# A local portal's one user, who is the wing's owner.
_LOCAL_USER = "local"


class RefusedError(WtError):
    """The rules do not allow it."""


class LockedError(RefusedError):
    """A passkey would help."""


class TerminalLockedError(LockedError):
    """A passkey would help, if it answered a challenge for this start or attachment."""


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
class Remote:
    """Someone at a portal: whom the relay names, and the key that their handshake proved."""

    user_id: str
    email: str
    role: str
    key: bytes
    # They hold a live token from the passkey ceremony.
    verified: bool = False
    # The terminal for which they have just answered a challenge.
    terminal: str = ""
    token: object = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Caller:
    """What a transport established when the connection opened. No argument of a call can change it."""

    client: str = ""
    unsandboxed: bool = False
    # The person at the command line.
    operator: bool = False
    cwd: str = ""
    remote: Remote | None = None

    @property
    def actor(self) -> str:
        if self.remote:
            return f"(portal:{self.remote.user_id})"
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
    # A directory whose subdirectories are to be named, with its links resolved.
    listing: str = ""
    # The record of the session that it acts on.
    session: Mapping[str, str] | None = None
    # It starts, or types into, something that has no sandbox.
    unsandboxed: bool = False
    # The id of the terminal that it attaches to, or NEW_TERMINAL.
    opens: str = ""
    # It starts a session. Gives a principal's running sessions, and its starts in the last hour.
    usage: Callable[[str], tuple[int, int]] | None = None


def principal(rules: Rules, caller: Caller) -> str:
    if caller.remote:
        return rules.owner if caller.remote.user_id == _LOCAL_USER else caller.actor
    name = rules.clients.listed.get(caller.actor, Client()).owner or caller.actor
    return rules.owner if caller.operator or name == clients.DEFAULT else name


def decide(rules: Rules, caller: Caller, need: Need) -> Client:
    """Raises RefusedError, or gives the terms on which the caller is allowed."""
    if (caller.unsandboxed or need.unsandboxed) and not rules.allow_unsandboxed:
        fix = "on a machine that is itself the sandbox, run `wt wing config set allow_unsandboxed=true`"
        raise RefusedError("--unsandboxed needs `allow_unsandboxed: true` in wing.yaml", fix)
    if caller.operator:
        return Client(grants=frozenset((*GRANTS, OPERATOR)))
    if caller.remote:
        return _decide_remote(rules, caller.remote, need)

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
    _check_workspace(rules, directory, caller.cwd)
    if need.usage:
        _check_bounds(client, *need.usage(principal(rules, caller)))
    return client


def allows(rules: Rules, caller: Caller, need: Need) -> bool:
    try:
        decide(rules, caller, need)
    except RefusedError:
        return False
    return True


def _decide_remote(rules: Rules, remote: Remote, need: Need) -> Client:
    """The owner, in person, so every principal's sessions are theirs to see: but only within `paths`."""
    if remote.user_id != _LOCAL_USER:
        raise RefusedError("this wing serves only a local portal's own user")
    if rules.locked and not remote.verified:
        if replace(need, grant=need.grant or GREETING) != Need(GREETING):
            raise LockedError("this wing is locked", "unlock it with your passkey")
        return Client(grants=frozenset((GREETING,)))
    if rules.locked and need.opens not in ("", remote.terminal):
        raise TerminalLockedError("this wing is locked, and wants your passkey for each terminal")
    if need.grant and need.grant not in (*GRANTS, GREETING):
        raise RefusedError(f"a portal's user lacks the grant {need.grant}")
    if need.session is not None and not workspaces.root(
        need.session.get("cwd", "/"), rules.paths, rules.home
    ):
        raise RefusedError("the session is outside the wing's `paths`")
    if need.listing and not _may_list(rules, need.listing):
        raise RefusedError(f"{need.listing} is not among the directories that this wing offers")
    _check_workspace(rules, need.directory)
    return Client(grants=frozenset((*GRANTS, GREETING)))


def _may_list(rules: Rules, directory: str) -> bool:
    """What could be a workspace, and the plainly named directories on the way down to one."""
    top = workspaces.root(directory, rules.paths, rules.home) if rules.paths else rules.home
    is_on_the_way = top and is_within(directory, top) and "/." not in directory[len(top) - 1 :]
    return bool(is_on_the_way) or not workspaces.objection(directory, rules.paths, rules.home)


def _check_workspace(rules: Rules, directory: str, started_in: str = "") -> None:
    if directory and (objection := workspaces.objection(directory, rules.paths, rules.home, started_in)):
        fix = "give a project's directory as cwd, or ask the operator to name this one in `paths`"
        raise RefusedError(f"a client may not work in {directory}: {objection}", fix)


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
