"""What a relay with no passkey can make a wing spend."""

import asyncio
import inspect
import json
import logging
import sys
import tracemalloc

import pytest

from tests.wing import wings
from tests.wing.relay.bench import Relay, asynchronous, until
from wt.tunnel.channel import ClosedError, Message
from wt.wing.relay import gate, switchboard


def request(argument):
    body = f'{{"type": "sessions.list", "x": {argument}}}'.encode()
    return Message("tunnel.req", body, request_id="1", purpose="wing-control")


@asynchronous
async def test_requests_that_wait_for_the_rate_stay_within_the_window(monkeypatch):
    monkeypatch.setattr(gate, "_CALLS_A_SECOND", 0.001)
    monkeypatch.setattr(gate, "_BURST", 0)
    relay = Relay()
    channel, _ = await relay.client().open("wt-tunnel")
    swelling = request(json.dumps([[]] * 8000))

    async def flood():
        while True:
            await channel.send(swelling)
            relay.up.clear()

    tracemalloc.start()
    flooding = asyncio.create_task(flood())
    for _ in range(200):
        await asyncio.sleep(0)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    flooding.cancel()
    assert 100_000 < held < 1_000_000


@asynchronous
async def test_no_depth_of_nesting_escapes_the_audit(caplog):
    channel, _ = await Relay().client().open("wt-tunnel")
    used = len(inspect.stack(0))
    depths = range(sys.getrecursionlimit() - used - 15, sys.getrecursionlimit() - used)
    for depth in depths:
        await channel.send(request("[" * depth + "]" * depth))
        assert (await channel.receive()).fields()["error"] == "bad_request"
    assert len(wings.audit()) == len(depths) and not caplog.records


@asynchronous
async def test_handshakes_are_bounded_in_rate_and_their_failures_in_the_log(monkeypatch, caplog):
    monkeypatch.setattr(switchboard, "HANDSHAKES_A_SECOND", 0.001)
    monkeypatch.setattr(switchboard, "MOST_CHANNELS", 3)
    relay = Relay()
    relay.spoil_up = lambda each: [each | {"payload": ""} if each["type"] == "channel.confirm" else each]
    for code in ("rejected", "rejected", "rejected", "busy"):
        with pytest.raises(ClosedError, match=code):
            await (await relay.client().open("wt-tunnel"))[0].receive()
        await until(lambda: not relay.board._lines)
    assert [each.levelno for each in caplog.records] == [logging.WARNING]


@pytest.mark.parametrize("user_id", ["x" * 129, "\N{PILE OF POO}" * 100], ids=["long", "wide"])
@asynchronous
async def test_a_senders_name_cannot_swell_the_audit_log(user_id):
    with pytest.raises(ClosedError, match="rejected"):
        await Relay().client(sender_user_id=user_id).request("wing.info")
