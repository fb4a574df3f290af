"""`decide`: whether a caller may do a thing. Every call of every transport comes through it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from wt._errors import WtError
from wt._paths import is_within
from wt.access import clients, workspaces
from wt.access.clients import Client, Clients
from wt.access.direct import Direct
from wt.access.grants import GRANTS, OPERATOR
from wt.access.people import People, Rank, Territory
from wt.access.people import Remote as Remote

if TYPE_CHECKING:
    from wt.terminal.inheritance import Inheritance

SANDBOXED = "wingthing-sandbox"
OUTER_BOUNDARY = "outer-boundary"
# No client can have this name.
OPERATORS_NAME = "(operator)"
# The grant to learn that a wing is locked, and to offer it a passkey. Every portal's user has it.
GREETING = "greeting"
# The grant to set up a direct channel. Whoever that channel would serve has it.
SIGNAL = "signal"
# In the place of a terminal's id, for one that is about to start.
NEW_TERMINAL = "(new)"


class RefusedError(WtError):
    """The rules do not allow it."""


class LockedError(RefusedError):
    """A passkey would help."""


class RelayDeniedError(RefusedError):
    """It would put content through a roost, under `hosted_relay: deny`."""

    def __init__(self) -> None:
        super().__init__("this wing has `hosted_relay: deny`", "use `wt mcp connect`")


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
    people: People = field(default_factory=People)
    direct: Direct = field(default_factory=Direct)
    relay_denied: bool = False


@dataclass(frozen=True)
class Caller:
    """What a transport established when the connection opened. No argument of a call can change it."""

    client: str = ""
    unsandboxed: bool = False
    # The person at the command line.
    operator: bool = False
    cwd: str = ""
    remote: Remote | None = None
    # Only the operator's. Anyone else's session gets the wing's own.
    inheritance: Inheritance | None = None

    @property
    def actor(self) -> str:
        if self.remote:
            way = "portal" if self.remote.transport == "relay" else self.remote.transport
            return f"({way}:{self.remote.user_id}{'/' * bool(self.client)}{self.client})"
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
        # A local client's name has no colon, so it cannot be one of these.
        is_owner = rules.people.rank(caller.remote) is Rank.OWNER
        return rules.owner if is_owner else f"user:{caller.remote.user_id}"
    name = rules.clients.listed.get(caller.actor, Client()).owner or caller.actor
    return rules.owner if caller.operator or name == clients.DEFAULT else name


def territory(rules: Rules, caller: Caller) -> Territory | None:
    """None for a caller who acts for the wing's owner. Everyone else's sessions run in a jail."""
    if caller.remote is None or rules.people.rank(caller.remote) is Rank.OWNER:
        return None
    return Territory.of(rules.people, caller.remote, rules.paths)


def oversees(rules: Rules, caller: Caller) -> bool:
    """Whether it sees other principals' sessions. A person may; a model that works for them does not."""
    remote = caller.remote
    if remote is None:
        return caller.operator
    return remote.transport == "relay" and rules.people.rank(remote) in (Rank.OWNER, Rank.ADMIN)


def decide(rules: Rules, caller: Caller, need: Need) -> Client:
    """Raises RefusedError, or gives the terms on which the caller is allowed."""
    if caller.remote:
        return _decide_remote(rules, caller, caller.remote, need)
    if (caller.unsandboxed or need.unsandboxed) and not rules.allow_unsandboxed:
        fix = "on a machine that is itself the sandbox, run `wt wing config set allow_unsandboxed=true`"
        raise RefusedError("--unsandboxed needs `allow_unsandboxed: true` in wing.yaml", fix)
    if caller.operator:
        return Client(grants=frozenset((*GRANTS, OPERATOR)))
    return _decide_client(rules, caller, _admit(rules, caller), need)


def allows(rules: Rules, caller: Caller, need: Need) -> bool:
    try:
        decide(rules, caller, need)
    except RefusedError:
        return False
    return True


def _decide_client(rules: Rules, caller: Caller, client: Client, need: Need) -> Client:
    """An MCP client that works as the wing's owner does, whether here or from afar."""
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


def _decide_remote(rules: Rules, caller: Caller, remote: Remote, need: Need) -> Client:
    client = _admit_remote(rules, remote, need)
    if need.grant and need.grant not in client.grants:
        who = "a portal's user" if remote.transport == "relay" else "a remote client"
        raise RefusedError(f"{who} lacks the grant {need.grant}")
    own = territory(rules, caller)
    # Only the owner, in person, can type into a session that has no sandbox. Nobody can start one.
    may_type = rules.allow_unsandboxed and own is None and oversees(rules, caller) and not need.usage
    if caller.unsandboxed or (need.unsandboxed and not may_type):
        fix = "the wing's owner can type into one from a browser, with `allow_unsandboxed: true`"
        raise RefusedError("a session with no sandbox is not for a remote caller", fix)
    if own is not None:
        _check_territory(rules, caller, own, need)
    elif remote.transport != "relay":
        return _decide_client(rules, caller, client, need)
    else:
        if need.session is not None and not _is_on_offer(rules, need.session.get("cwd", "/")):
            raise RefusedError("the session is outside the wing's `paths`")
        if need.listing and not _may_list(rules, need.listing):
            raise RefusedError(f"{need.listing} is not among the directories that this wing offers")
        _check_workspace(rules, need.directory)
    if need.usage:
        _check_bounds(client, *need.usage(principal(rules, caller)))
    return client


def _admit_remote(rules: Rules, remote: Remote, need: Need) -> Client:
    only_greets = replace(need, grant=need.grant or GREETING) == Need(GREETING)
    coordinates = remote.transport == "relay" and (only_greets or need == Need(SIGNAL))
    if rules.relay_denied and remote.transport != "direct" and not coordinates:
        raise RelayDeniedError
    rank = rules.people.rank(remote)
    if rank is Rank.STRANGER and rules.people.shared:
        raise RefusedError("the roost gave you no role that this wing knows")
    if rank is Rank.STRANGER:
        raise RefusedError("this wing serves only its own user")

    direct = rules.direct
    terms = Client("", direct.grants, frozenset(), direct.max_sessions, direct.max_spawns_per_hour)
    if remote.transport != "relay" or need.grant == SIGNAL:
        if rules.locked:
            raise RefusedError("this wing is locked, and refuses remote MCP", "use a browser and a passkey")
        if direct.disabled:
            raise RefusedError("this wing has disabled direct_mcp")
        return replace(terms, grants=frozenset((SIGNAL,))) if remote.transport == "relay" else terms
    if rules.locked and not remote.verified:
        if not only_greets:
            raise LockedError("this wing is locked", "unlock it with your passkey")
        return Client(grants=frozenset((GREETING,)))
    if rules.locked and need.opens not in ("", remote.terminal):
        raise TerminalLockedError("this wing is locked, and wants your passkey for each terminal")
    # A member must not get round the bounds by changing to the browser.
    return replace(Client() if rank is Rank.OWNER else terms, grants=frozenset((*GRANTS, GREETING)))


def _check_territory(rules: Rules, caller: Caller, own: Territory, need: Need) -> None:
    """No refusal names a path: a link in someone else's directory would give its target away."""
    if need.session is not None:
        directory = need.session.get("cwd", "/")
        if need.session.get("owner") == principal(rules, caller):
            visible = bool(own.root(directory))
        else:
            # Typing there would be acting as its owner, with their HOME and their keys.
            in_view = own.root(directory) or is_within(directory, rules.people.homes)
            visible = bool(in_view) and oversees(rules, caller) and need.grant != "terminal.send"
        if not visible:
            raise RefusedError("the session is another principal's, or outside your `paths`")
    for directory in filter(None, (need.directory, need.listing)):
        if not (root := own.root(directory)):
            fix = "use ~, which is your own HOME here, or ask the operator to add you to `paths`"
            raise RefusedError("that directory is outside your `paths`", fix)
        if root != own.home:
            _check_workspace(replace(rules, paths=(root,)), directory)


def _is_on_offer(rules: Rules, directory: str) -> bool:
    in_a_home = rules.people.shared and is_within(directory, rules.people.homes)
    return in_a_home or bool(workspaces.root(directory, rules.paths, rules.home))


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
    if rules.people.shared:
        raise RefusedError("a shared wing serves no MCP on its local socket", "use `wt mcp connect`")
    if rules.locked:
        raise RefusedError("this wing is locked, and serves no client", "run `wt wing unlock` on its machine")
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
