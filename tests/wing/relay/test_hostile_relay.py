"""What a relay can do to a channel, and what comes of it."""

import asyncio
import base64
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.wing import wings
from tests.wing.relay.bench import (
    OWNER,
    Relay,
    asynchronous,
    attached,
    read_to_the_end,
    read_until,
    refusal,
    terminal,
    until,
)
from wt.tunnel import keys
from wt.tunnel.channel import ClosedError, Message, as_json
from wt.wing.relay import switchboard


def flipped(envelope):
    raw = base64.b64decode(envelope["payload"])
    return envelope | {"payload": base64.b64encode(bytes([raw[0] ^ 1]) + raw[1:]).decode()}


def last(envelopes, kind):
    return next(each for each in reversed(envelopes) if each["type"] == kind)


@asynchronous
async def test_no_forged_frame_reaches_a_terminal():
    relay, session = Relay(), terminal("stty raw -echo; echo ready; exec tee typed")
    client = relay.client()

    def plain(envelope, kind, **fields):
        return {key: envelope[key] for key in envelope if key != "payload"} | {"type": kind, **fields}

    attacks = {
        "tampered": flipped,
        "replayed": lambda _: relay.up[-2],
        "from an earlier channel": lambda envelope: earlier | {"channel": envelope["channel"]},
        "reflected": lambda envelope: last(relay.down, "pty.output") | OWNER,
        "reflected as input": lambda envelope: envelope | {"payload": relay.down[-1]["payload"]},
        "retyped": lambda envelope: envelope | {"type": "pty.resize"},
        "for another terminal": lambda envelope: envelope | {"session_id": "00000000"},
        "from another sender": lambda envelope: envelope | {"sender_email": "other@example.com"},
        "a plaintext resize": lambda envelope: plain(envelope, "pty.resize", cols=11, rows=11),
        "a plaintext kill": lambda envelope: plain(envelope, "pty.kill"),
        "a second handshake": lambda _: last(relay.up, "channel.open"),
    }
    for name, attack in attacks.items():
        attachment = await attached(client, session, takeover=True)
        await attachment.type(b"good;")
        await attachment.type(b"<%d>" % len(relay.up))
        await read_until(attachment, b"<%d>" % (len(relay.up) - 1))
        relay.spoil_up = lambda envelope, attack=attack: [attack(envelope), envelope]
        await attachment.type(b"BAD")
        earlier, relay.spoil_up = relay.up[-1], lambda envelope: [envelope]
        with pytest.raises(ClosedError) as closed:
            await read_to_the_end(attachment)
        assert closed.value.code == "rejected", name

    attachment = await attached(client, session, spectate=True)
    assert (attachment.session["state"], attachment.session["cols"]) == ("running", 80)
    await until(lambda: Path("typed").read_text().count("good;") >= len(attacks))
    assert Path("typed").read_text().count(">") == len(attacks)
    assert "BAD" not in Path("typed").read_text()


@asynchronous
async def test_a_kill_that_is_not_sealed_ends_nothing():
    relay, session = Relay(), terminal()
    client = relay.client()
    await client.request("wing.info")
    request = last(relay.up, "tunnel.req")
    kill = {"type": "pty.kill", "session": session, "session_id": session}
    relay.to_wing({**OWNER, "client_id": request["client_id"], **kill})
    relay.to_wing(request | {"payload": base64.b64encode(as_json(kill)).decode()})
    await until(lambda: relay.down[-1].get("code") == "rejected")
    assert [each["session"] for each in (await relay.client().request("sessions.list"))["sessions"]] == [
        session
    ]
    assert "pty.kill" not in [record["tool"] for record in wings.audit()]


@pytest.mark.parametrize(
    "attack",
    [flipped, lambda each: each | {"request_id": "2"}, lambda each: each | {"type": "tunnel.stream"}],
)
@asynchronous
async def test_the_client_rejects_a_changed_answer(attack):
    relay = Relay()
    relay.spoil_down = lambda each: [attack(each) if each["type"] == "tunnel.res" else each]
    with pytest.raises(ClosedError, match="rejected"):
        await relay.client().request("wing.info")


@asynchronous
async def test_a_recorded_conversation_cannot_be_played_again():
    relay = Relay()
    await relay.client().request("dir.list")
    relay.clients["replay"] = relay.client()
    for envelope in list(relay.up):
        relay.to_wing(envelope | {"client_id": "replay"})
    await until(lambda: relay.down[-1].get("code") == "rejected")
    assert len(wings.audit()) == 1


@asynchronous
async def test_another_key_for_a_pinned_wing_is_told_nothing():
    relay = Relay()
    await relay.client().request("wing.info")
    relay.board.key = X25519PrivateKey.generate()
    relay.up.clear()
    with pytest.raises(keys.ChangedKeyError):
        await relay.client().request("wing.info")
    assert [each["type"] for each in relay.up] == ["channel.open", "channel.close"]


@asynchronous
async def test_the_sender_is_the_relays_and_never_the_payloads():
    stranger = Relay().client(sender_user_id="someone")
    assert await refusal(stranger.request("sessions.list", **OWNER)) == "not_allowed"
    assert await refusal(stranger.request("wing.info")) == "not_allowed"
    assert {(each["actor"], each["principal"], each["decision"]) for each in wings.audit()} == {
        ("(portal:someone)", "user:someone", "error")
    }


@pytest.mark.parametrize(
    ("purpose", "body", "logged"),
    [
        ("wing-discovery", b'{"type": "sessions.list"}', "sessions.list"),
        ("wing-control", b'{"type": "wing.info"}', "wing.info"),
        ("wing-control", b'{"type": "pty.attach", "session": "a"}', "pty.attach"),
        ("wing-control", b'{"type": "session_start"}', "(invalid)"),
        ("wing-control", b'{"type": []}', "(invalid)"),
        ("wing-control", b"[" * 30_000, "(invalid)"),
    ],
    ids=range(6),
)
@asynchronous
async def test_a_request_must_be_known_and_match_its_purpose(purpose, body, logged):
    channel, _ = await Relay().client().open("wt-tunnel")
    await channel.send(Message("tunnel.req", body, request_id="1", purpose=purpose))
    assert (await channel.receive()).fields()["error"] == "bad_request"
    assert [(each["tool"], each["decision"]) for each in wings.audit()] == [(logged, "error")]


@pytest.mark.parametrize(
    ("domain", "message"),
    [
        ("wt-tunnel", Message("pty.attach", b"{}", "a")),
        ("wt-pty", Message("tunnel.req", b'{"type": "wing.info"}', "", "1", "wing-discovery")),
    ],
)
@asynchronous
async def test_a_message_stays_in_its_domain(domain, message):
    channel, _ = await Relay().client().open(domain)
    await channel.send(message)
    with pytest.raises(ClosedError, match="rejected"):
        await channel.receive()


@asynchronous
async def test_channels_are_bounded_in_number_and_in_time_to_open(monkeypatch):
    monkeypatch.setattr(switchboard, "MOST_CHANNELS", 65)
    monkeypatch.setattr(switchboard, "HANDSHAKES_A_SECOND", 10**6)
    relay = Relay()
    first, second = relay.client(), relay.client()
    for client, room in ((first, 64), (second, 1)):
        for _ in range(room):
            await client.open("wt-tunnel")
        with pytest.raises(ClosedError, match="busy"):
            await client.open("wt-tunnel")

    relay.to_wing({"type": "client.closed", "client_id": relay.up[0]["client_id"]})
    await until(lambda: len(relay.board._lines) == 1)
    monkeypatch.setattr(switchboard, "SECONDS_TO_OPEN", 0.01)
    relay.spoil_up = lambda each: [] if each["type"] == "channel.confirm" else [each]
    with pytest.raises(ClosedError, match="timeout"):
        await (await second.open("wt-pty"))[0].receive()

    relay.spoil_up = lambda each: [each | {"version": 2}]
    with pytest.raises(ClosedError, match="version"):
        await second.open("wt-pty")


def test_no_envelope_disturbs_the_switchboard():
    relay = Relay()
    relay.board.transmit = lambda _: None
    junk = st.sampled_from([None, True, 1.5, -1, [], {}, "", "é\n", "x" * 400])
    key = base64.b64encode(bytes(range(32))).decode()
    good = {"client_id": "c", "channel": 1, "version": 1, "domain": "wt-pty", "payload": key, **OWNER}
    kinds = st.sampled_from(
        ["channel.open", "channel.confirm", "channel.close", "client.closed", "pty.input"]
    )
    changes = st.dictionaries(st.sampled_from([*good, "code", "session_id"]), junk, max_size=2)

    @settings(max_examples=50)
    @given(st.lists(st.tuples(kinds, changes), max_size=5))
    @asynchronous
    async def deliver(envelopes):
        for kind, changed in envelopes:
            relay.board.deliver({"type": kind, **good, **changed})
        relay.board.close()
        while relay.board._lines:
            await asyncio.sleep(0)

    deliver()
    assert not (Path(relay.wing.settings.state_dir) / "mcp-audit.log").exists()


@asynchronous
async def test_a_client_that_is_closed_as_it_confirms_a_channel_is_not_left_waiting():
    """As a roost closes its own MCP client, when it finds that the user's role has changed."""
    client = (relay := Relay()).client()
    relay.spoil_up = lambda each: [each] if each["type"] != "channel.confirm" else client.close("gone") or []
    channel, _ = await client.open("wt-mcp")
    with pytest.raises(ClosedError, match="gone"):
        await asyncio.wait_for(channel.receive(), 20)
