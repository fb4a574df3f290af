"""Every role against every operation, through each transport's own way into the wing.

Only the starting of a process is left out. What a jail holds is in test_shared.py.
"""

import asyncio
import contextlib
import json
import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from tests.mcp import remotes
from tests.networks import own_network
from tests.wing import wings
from tests.wing.people import person
from tests.wing.relay.bench import Relay, asynchronous
from wt._errors import WtError
from wt._paths import state_dir
from wt.access import audit
from wt.access.decision import Caller, Need, allows, decide
from wt.access.grants import GRANTS
from wt.access.people import Rank, Remote
from wt.mcp.tools import OPERATOR_TOOLS, TOOLS
from wt.terminal import files, spawn, store
from wt.wing import daemon, identity, server
from wt.wing.relay import gate
from wt.wing.relay.tools import OFFERS
from wt.wing.remote_mcp import RemoteClient

ROOST = "https://localhost"
RULES = """
admins: [Trusted@example.com]
paths: [~/open, {path: ~/named, members: [named@example.com]}]
allow_unsandboxed: true
"""
WINGS = {"personal": {}, "org": {"org": "team"}, "roost's": {"shared": True}}
# fmt: off
# A user's id, the role that the roost stamps, and what they are on each of WINGS.
ROLES = [
    ("bound",    "owner",  ("owner", "owner",  "owner")),
    ("bound",    "member", ("owner", "owner",  "owner")),
    ("bound",    "",       (None,    None,     "owner")),
    ("founder",  "owner",  (None,    "admin",  "admin")),
    ("deputy",   "admin",  (None,    "admin",  "admin")),
    ("trusted",  "member", (None,    "admin",  "admin")),
    ("trusted",  "",       (None,    None,     "admin")),
    ("named",    "member", (None,    "named",  "named")),
    ("plain",    "member", (None,    "member", "member")),
    ("plain",    "",       (None,    None,     "member")),
    ("plain",    "root",   (None,    None,     None)),
    ("local",    "owner",  (None,    None,     None)),
    ("..",       "owner",  (None,    None,     None)),
    ("",         "owner",  (None,    None,     None)),
]
EVERYONE = {"owner", "admin", "named", "member"}
# Who may, by what the operation is aimed at: in person through the relay, and as an MCP client.
MAY = {
    "nothing":            (EVERYONE,                    EVERYONE),
    "open":               (EVERYONE,                    EVERYONE),
    "named":              ({"owner", "admin", "named"}, {"owner", "admin", "named"}),
    "outside":            (set(),                       set()),
    "own":                (EVERYONE,                    EVERYONE),
    "own outside":        (set(),                       set()),
    "own unsandboxed":    (EVERYONE,                    EVERYONE),
    "another's":          ({"owner", "admin"},          set()),
}
MAY_TYPE = MAY | {
    "own unsandboxed":    ({"owner"},                   set()),
    "another's":          ({"owner"},                   set()),
}
# fmt: on
# Every role meets every operation, but only the first of each standing meets every aim. For the others,
# these tell one standing from the next, and a stranger from everyone.
TELLING = {True: ("nothing", "named", "another's"), False: ("nothing", "open", "own")}
TYPING = ("terminal_send", "agent_steer", "pty.attach")
PLAIN = {"agent": "claude", "prompt": "go", "input": "x", "name": "renamed", "id": "x", "approve": True}
PLAIN |= {"command": ["true"], "environment": [], "cols": 80, "rows": 24}


@pytest.fixture(autouse=True)
def scene(home, monkeypatch):
    for name in ("open", "named", "outside"):
        (home / name).mkdir()
    wings.install_agent("claude", "true")
    wings.write("wing.yaml", "")
    identity.bind(state_dir(), ROOST, "bound")
    monkeypatch.setattr(gate, "_CALLS_A_SECOND", 1_000_000)
    monkeypatch.setattr(os, "fdatasync", lambda _: None)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    started = []

    def start(_, terminal_id, argv, *, meta, **_more):
        started.append(argv)
        return store.Terminal(terminal_id, home, meta, "exited", 0)

    monkeypatch.setattr(spawn, "start", start)
    return started


def ended(kind, owner, where="open", isolation="wingthing-sandbox"):
    """The record of a session that is over."""
    directory = Path(state_dir(), "eggs", spawn.new_id())
    directory.mkdir(parents=True)
    facts = {"kind": kind, "owner": owner, "cwd": str(Path.home() / where), "isolation": isolation}
    store.write_meta(directory, {**facts, "agent": "claude", "model": "", "seconds": "1"})
    (directory / files.PID).touch()
    (directory / files.STATUS).write_text("0")
    return directory.name


def cases(tools, principal):
    """Each tool, with each thing that it can be aimed at."""
    for old in store.terminals(state_dir()):
        shutil.rmtree(old.directory)
    sessions = {
        kind: {
            "own": ended(kind, principal),
            "own outside": ended(kind, principal, "outside"),
            "own unsandboxed": ended(kind, principal, isolation="outer-boundary"),
            "another's": ended(kind, "user:another"),
        }
        for kind in ("terminal", "run")
    }
    places = {name: str(Path.home() / name) for name in ("open", "named", "outside")}
    aims = {"cwd": places, "path": places, "session": sessions["terminal"], "run_id": sessions["run"]}
    aims["run_ids"] = {aim: [run] for aim, run in sessions["run"].items()}
    for name, tool in tools.items():
        arguments = {key: PLAIN[key] for key in tool.required.keys() & PLAIN}
        key = next((key for key in aims if key in tool.schema["properties"]), None)
        for aim, value in aims[key].items() if key else [("nothing", None)]:
            yield name, aim, arguments | ({key: value} if key else {})


async def is_allowed(call, name, arguments):
    """By the record, since what is allowed can still fail: nobody can type into a session that is over."""
    log = Path(state_dir(), audit.NAME)
    log.write_text("")
    answered = False
    with contextlib.suppress(WtError):
        await call(name, arguments)
        answered = True
    allowed = "allowed" in [record["decision"] for record in wings.audit()]
    assert allowed or not answered
    return allowed


async def check(call, tools, principal, standing, started, aims=MAY, *, in_person=False):
    wrong = []
    for name, aim, arguments in cases(tools, principal):
        if aim not in aims:
            continue
        may = (MAY_TYPE if name in TYPING else MAY)[aim][not in_person]
        started.clear()
        if await is_allowed(call, name, arguments) != (standing in may and name not in OPERATOR_TOOLS):
            wrong.append((name, aim))
        for argv in started:
            assert ("--jailed" in argv) == (standing != "owner") and "--unsandboxed" not in argv
    return wrong


def everyone(kind):
    relay = Relay(RULES, roost=ROOST, **WINGS[kind])
    met = {None} if kind == "roost's" else {None, *EVERYONE}
    for user, role, standings in ROLES:
        standing = standings[list(WINGS).index(kind)]
        stamps = {"sender_user_id": user, "sender_email": f"{user}@example.com", "sender_org_role": role}
        principal = relay.wing.settings.rules.owner if standing == "owner" else f"user:{user}"
        aims = TELLING[bool(standing)] if standing in met else MAY
        met.add(standing)
        yield (user, role), relay.client(**stamps), principal, standing, aims


async def through_the_relay(client, name, arguments):
    if name == "pty.attach":
        return await client.attach(arguments["session"])
    return await client.request(name, **arguments)


@pytest.mark.parametrize("kind", WINGS)
@asynchronous
async def test_the_relay(kind, scene):
    tools = {name: offer.tool for name, offer in OFFERS.items()}
    for who, client, principal, standing, aims in everyone(kind):
        call = partial(through_the_relay, client)
        assert await check(call, tools, principal, standing, scene, aims, in_person=True) == [], who


async def check_lines(dial, kind, started, *, served=True):
    tools = TOOLS | OPERATOR_TOOLS
    for who, client, principal, standing, aims in everyone(kind):
        if standing is None or not served:
            with pytest.raises(WtError):
                await dial(client)
            continue
        line = await dial(client)
        assert line.tools == list(TOOLS)
        assert await check(line.call, tools, principal, standing, started, aims) == [], who
        await line.close()


@pytest.mark.parametrize("kind", WINGS)
@own_network
@asynchronous
async def test_a_direct_channel(kind, scene):
    await check_lines(remotes.direct, kind, scene)


@pytest.mark.parametrize("kind", WINGS)
@asynchronous
async def test_the_http_endpoint(kind, scene):
    await check_lines(remotes.http, kind, scene, served=kind == "roost's")


@pytest.mark.parametrize("kind", WINGS)
@asynchronous
async def test_the_local_socket(kind, scene):
    wing, tools = Relay(RULES, **WINGS[kind]).wing, TOOLS | OPERATOR_TOOLS
    standing, aims = ("owner", MAY) if kind == "personal" else (None, TELLING[False])

    def call(hello, name, arguments):
        with wings.connect(**hello) as connection:
            return connection.call(name, arguments)

    with daemon._listener(state_dir()) as listener:
        async with await server.Server(wing).start(listener):
            for name, principal in {"": wing.settings.rules.owner, "planner": "planner"}.items():
                client = partial(asyncio.to_thread, call, {"client": name})
                assert await check(client, tools, principal, standing, scene, aims) == []
            operator = partial(asyncio.to_thread, call, {"operator": True})
            for name, aim, arguments in cases(tools, "planner"):
                assert aim not in aims or await is_allowed(operator, name, arguments), (name, aim)


@pytest.mark.parametrize("name", ["principal", "owner", "role", "grants", "paths", "unsandboxed", "config"])
def test_no_argument_says_who_calls(name):
    plain = person(Relay(RULES, org="team").wing, "plain")
    wings.refused("there is no argument", plain, "terminal_start", **{name: "owner"})


def test_nobody_remote_gets_unsandboxed():
    rules = Relay(RULES).wing.settings.rules
    for transport in ("relay", "direct", "http"):
        owner = Remote("bound", "", "owner", roost=ROOST, transport=transport)
        assert allows(rules, Caller(remote=owner), Need())
        assert not allows(rules, Caller(remote=owner, unsandboxed=True), Need())
        assert not allows(rules, Caller(remote=owner), Need(unsandboxed=True, usage=lambda _: (0, 0)))
        assert not allows(rules, Caller(remote=replace(owner, roost="https://localhost:1")), Need())
        assert allows(replace(rules, locked=True), Caller(remote=replace(owner, verified=True)), Need()) == (
            transport == "relay"
        )


@pytest.mark.parametrize(
    ("text", "grants", "bounds"),
    [
        ("", set(GRANTS), (8, 60)),
        ("direct_mcp: {max_sessions: 0, max_spawns_per_hour: 3}", set(GRANTS), (8, 3)),
        ("direct_mcp: {deny_grants: [agent.run], max_sessions: 9}", set(GRANTS) - {"agent.run"}, (9, 60)),
        ("direct_mcp: {allow_grants: [wing.read, prompt.run]}", {"wing.read"}, (8, 60)),
        ("direct_mcp: {allow_grants: []}", set(), (8, 60)),
    ],
)
def test_direct_mcp_sets_the_terms_of_both_transports(text, grants, bounds):
    rules = Relay(text, shared=True).wing.settings.rules
    for transport in ("direct", "http"):
        terms = decide(rules, Caller(remote=Remote("plain", "", "", transport=transport)), Need())
        assert (terms.grants, (terms.max_sessions, terms.max_spawns_per_hour)) == (grants, bounds)


@asynchronous
async def test_a_bound_is_one_for_all_of_a_persons_clients_and_transports():
    relay = Relay("direct_mcp: {max_spawns_per_hour: 3}", shared=True)
    stamps = {"sender_user_id": "plain", "sender_org_role": ""}

    async def over_http():
        line = await remotes.http(relay.client(**stamps))
        await line.call("terminal_start", {})

    starts = [
        over_http,
        lambda: relay.client(**stamps).request("pty.start", cwd="~"),
        lambda: RemoteClient(relay.wing, Remote("plain", "", ""), "direct", "codex").call(
            "terminal_start", {}
        ),
    ]
    for start in starts:
        await start()
    relay.wing.reload()
    for start in starts:
        with pytest.raises(WtError, match="max_spawns_per_hour is 3"):
            await start()
    await relay.client(sender_user_id="named").request("pty.start", cwd="~")


def test_eight_running_sessions_are_the_default_bound(monkeypatch):
    plain = person(Relay(RULES, org="team").wing, "plain")
    monkeypatch.setattr(store, "_is_held", lambda _: True)
    for _ in range(8):
        plain("terminal_start")
        Path(state_dir(), "eggs", ended("terminal", "user:plain"), files.STATUS).write_text("")
    wings.refused("max_sessions is 8", plain, "terminal_start")
    shutil.rmtree(Path(state_dir(), "eggs"))


@asynchronous
async def test_listings_show_a_member_only_their_own(home):
    relay = Relay(RULES, org="team", roost=ROOST)
    plain, deputy = (
        relay.client(sender_user_id=user, sender_org_role=role)
        for user, role in (("plain", "member"), ("deputy", "admin"))
    )
    own, other = ended("terminal", "user:plain"), ended("terminal", "user:deputy")
    for client, expected in ((deputy, {own, other}), (plain, {own})):
        assert {
            each["session"] for each in (await client.request("sessions.history"))["sessions"]
        } == expected
        offered = json.dumps([await client.request("wing.info"), await client.request("dir.list")])
        assert (f"{home}/named" in offered) == (client is deputy) and f'"{home}"' not in offered
    for client, expected in ((plain, {"user:plain"}), (deputy, {"user:plain", "user:deputy"})):
        assert {each["principal"] for each in (await client.request("audit.request"))["records"]} == expected


def test_leaving_a_roost_ends_its_members_open_channels():
    wing = Relay(RULES, org="team").wing
    client = RemoteClient(wing, Remote("plain", "", "member", roost=ROOST), "direct")
    assert client.tools()
    identity.bind(state_dir(), ROOST, None)
    wing.reload()
    with pytest.raises(WtError, match="no role"):
        client.tools()


def test_an_email_matches_only_by_its_ascii_case():
    people = Relay("admins: [kim@example.com]", org="team").wing.settings.rules.people
    ranks = [people.rank(Remote("u", f"{name}@example.com", "member")) for name in ("KIM", "\u212aim")]
    assert ranks == [Rank.ADMIN, Rank.MEMBER]
