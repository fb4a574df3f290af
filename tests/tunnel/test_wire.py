"""A wing's connection, against a roost that is aiohttp's own WebSocket."""

import asyncio
import contextlib
import gc
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from tests.wing.relay.bench import asynchronous
from wt._errors import WtError
from wt.tunnel import frames, wire


@contextlib.asynccontextmanager
async def roost(*texts, hangs_up=True):
    """It says `texts` and reads nothing. Gives what connects to it."""
    done = asyncio.Event()

    async def serve(visit):
        await (socket := web.WebSocketResponse()).prepare(visit)
        for text in texts:
            await socket.send_str(text)
        if not hangs_up:
            await done.wait()
        return socket

    application = web.Application()
    application.router.add_get("/", serve)
    async with Server(application) as server:
        try:
            yield wire.connect(f"http://127.0.0.1:{server.port}", "/", "token")
        finally:
            done.set()


@asynchronous
async def test_what_an_earlier_roost_lets_a_client_pass_does_not_end_the_connection():
    """That roost reads and writes envelopes with the json module."""
    odd = [float("nan"), float("inf"), 10**400, "\ud800"]
    texts, delivered = [json.dumps({"type": "t", "a": each}) for each in (*odd, "sound")], []
    async with roost(*texts, "[]") as connecting, connecting as link:
        with pytest.raises(WtError, match="broke the protocol"):
            await link.run(delivered.append)
    assert delivered == [{"type": "t", "a": "sound"}]


@pytest.mark.parametrize("is_run", [True, False], ids=["lost", "left"])
@asynchronous
async def test_an_ended_connection_leaves_nothing_to_complain_of(caplog, is_run):
    async with roost(hangs_up=is_run) as connecting, connecting as link:
        if is_run:
            with pytest.raises(WtError, match="was lost"):
                await link.run(print)
    del link, connecting
    await asyncio.sleep(0)
    gc.collect()
    assert not caplog.records


@asynchronous
async def test_a_roost_that_breaks_the_protocol_and_reads_nothing_is_left_all_the_same(monkeypatch):
    monkeypatch.setattr(frames, "SECONDS_TO_CLOSE", 0.01)
    async with roost("[]", "unread", hangs_up=False) as connecting, asyncio.timeout(20), connecting as link:
        # Well past what the kernel's buffers take.
        for _ in range(400):
            link.send({"type": "t", "payload": "x" * 60_000})
        with pytest.raises(WtError, match="broke the protocol"):
            await link.run(print)
