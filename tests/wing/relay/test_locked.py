"""The lock as a channel meets it. tests/tunnel has each check of the ceremony."""

import json

import pytest

from tests.tunnel.authenticator import Authenticator
from tests.wing import wings
from tests.wing.relay.bench import (
    Relay,
    asynchronous,
    attached,
    read_to_the_end,
    read_until,
    refusal,
    terminal,
    visible,
)
from wt.tunnel import tickets
from wt.wing.relay import attachment as served
from wt.wing.relay.gate import Gate

PASSKEY = Authenticator()


def locked(passkey=PASSKEY, **more):
    return json.dumps({"locked": True, "allow_keys": [{"key": passkey.key, "user_id": "local"}], **more})


async def unlock(client, passkey=PASSKEY):
    begun = await client.request("passkey.auth.begin")
    client.auth_token = (await client.request("passkey.auth.finish", **passkey.answer(begun)))["auth_token"]
    return client


@asynchronous
async def test_without_a_passkey_there_is_only_the_greeting():
    relay, session = Relay(locked()), terminal()
    client = relay.client()
    greeting = {"wing_id": relay.wing_id, "label": "", "locked": True, "authorized": False}
    assert await client.request("wing.info") == greeting
    open_to_all = {"wing.info", "passkey.auth.begin", "passkey.auth.finish"}
    for client.auth_token in ("", "0" * 64, ["x"]):
        for kind in relay.wing.remote_offers.keys() - open_to_all - {"pty.attach"}:
            assert await refusal(client.request(kind, session=session)) == "passkey_required"
        for spectate in (False, True):
            assert await refusal(client.attach(session, spectate=spectate)) == "passkey_required"
    assert await refusal(unlock(client, Authenticator())) == "passkey_failed"
    assert (wings.audit()[-1]["tool"], wings.audit()[-1]["decision"]) == ("passkey.auth.finish", "error")

    await unlock(client)
    assert (await client.request("wing.info"))["authorized"]
    for spectate in (False, True):
        await attached(client, session, spectate=spectate)
    assert client.auth_token.encode() not in visible(relay.up + relay.down)
    assert client.auth_token not in json.dumps(wings.audit())


@asynchronous
async def test_a_token_is_for_one_key_and_one_life_of_the_wing():
    relay = Relay(locked())
    token = (await unlock(relay.client())).auth_token
    same_key, other_key = relay.client(), relay.client("other")
    same_key.auth_token = other_key.auth_token = token
    await same_key.request("sessions.list")
    assert await refusal(other_key.request("sessions.list")) == "passkey_required"

    relay.board.gate = Gate(relay.wing)
    (restarted := relay.client()).auth_token = token
    assert await refusal(restarted.request("sessions.list")) == "passkey_required"


@asynchronous
async def test_a_relay_cannot_enrol_a_key():
    relay, planted = Relay(locked()), Authenticator()
    client = relay.client(sender_passkeys=[planted.key])
    assert await refusal(unlock(client, planted)) == "passkey_failed"


@pytest.mark.parametrize("lapse", ["locked", "revoked", "expired"])
@asynchronous
async def test_an_open_channel_ends_when_its_right_does(lapse, monkeypatch):
    monkeypatch.setattr(served, "_LOOK_EVERY", 0.02)
    relay, session = Relay("" if lapse == "locked" else locked(auth_ttl="1h")), terminal()
    client = relay.client() if lapse == "locked" else await unlock(relay.client())
    typist, watcher = await attached(client, session), await attached(client, session, spectate=True)
    relay.wing.reload()
    await typist.type(b"still")
    await read_until(typist, b"still")

    if lapse == "expired":
        monkeypatch.setattr(tickets, "now", lambda real=tickets.now: real() + 3600)
    else:
        relay.configure(locked(Authenticator()))
    await typist.type(b"BAD")
    for each in (typist, watcher):
        assert await refusal(read_to_the_end(each)) == "passkey_required"
    assert await refusal(client.request("sessions.list")) == "passkey_required"
    relay.configure("")
    assert "BAD" not in (await client.request("session.read", session=session))["text"]
