"""Each end of Frames against aiohttp's own WebSocket, on both event loops."""

import asyncio
import contextlib

import aiohttp
import pytest
import uvloop
from aiohttp import WSMsgType, web
from aiohttp.test_utils import TestServer as Server

from wt.tunnel import frames
from wt.tunnel.frames import Frames

LARGEST = 70_000


@pytest.fixture(params=[asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def run(request):
    return lambda scenario: request.param(asyncio.wait_for(scenario(), 60))


@pytest.fixture(params=["server", "client"])
def ends(request):
    """Gives ours, and aiohttp's at the other end."""

    @contextlib.asynccontextmanager
    async def connected(before=None):
        accepted, done = asyncio.Future(), asyncio.Event()

        async def serve(visit):
            socket = web.WebSocketResponse(decode_text=False, compress=False, autoping=False)
            await socket.prepare(visit)
            accepted.set_result(socket)
            await done.wait()
            return socket

        application = web.Application()
        application.router.add_get("/", serve)
        async with Server(application) as server, aiohttp.ClientSession() as session:
            client = await session.ws_connect(server.make_url("/"), decode_text=False, autoping=False)
            ours, theirs = (await accepted, client)[:: 1 if request.param == "server" else -1]
            if before:
                await before(ours, theirs)
            ours = Frames(ours, LARGEST)
            try:
                yield ours, theirs
            finally:
                ours.abort()
                done.set()

    return connected


def test_each_form_of_length_crosses_both_ways(run, ends):
    async def scenario():
        async with ends() as (ours, theirs):
            for size in (0, 1, 125, 126, 65_535, 65_536, LARGEST):
                text = (b"0123456" * size)[:size]
                ours.send(text)
                assert (await theirs.receive())[:2] == (WSMsgType.TEXT, text)
                await theirs.send_frame(text, WSMsgType.TEXT)
                assert await ours.texts.get() == text
            await theirs.ping(b"there?")
            assert (await theirs.receive())[:2] == (WSMsgType.PONG, b"there?")
            await theirs.send_str("last words")
            await theirs.close(code=4404)
            assert [await ours.texts.get(), await ours.texts.get()] == [b"last words", None]
            assert ours.close_code == 4404
            await ours.gone.wait()
            ours.send(b"to nobody")

    run(scenario)


@pytest.mark.parametrize(
    ("size", "kind", "code"), [(LARGEST + 1, WSMsgType.TEXT, 1009), (1, WSMsgType.BINARY, 4400)]
)
def test_a_frame_that_is_too_large_or_binary_ends_it(run, ends, size, kind, code):
    async def scenario():
        async with ends() as (ours, theirs):
            await theirs.send_frame(b"x" * size, kind)
            await theirs.send_str("too late")
            assert await ours.texts.get() is None
            assert (await theirs.receive())[:2] == (WSMsgType.CLOSE, code)

    run(scenario)


def test_what_came_before_the_hand_over_is_kept_even_if_the_connection_is_not(run, ends):
    async def say_and_leave(ours, theirs):
        await theirs.send_str("early")
        await theirs._writer.close(4404)
        theirs._writer.transport.close()
        while ours._writer.protocol.connected:
            await asyncio.sleep(0.01)

    async def scenario():
        async with ends(say_and_leave) as (ours, _):
            assert [await ours.texts.get(), await ours.texts.get()] == [b"early", None]
            assert (ours.close_code, ours.gone.is_set()) == (4404, True)

    run(scenario)


def test_an_end_that_stops_answering_pings_is_dropped(run, ends, monkeypatch):
    async def scenario():
        async with ends() as (ours, theirs):
            for _ in range(2):
                for _ in range(2):
                    ours._keep_alive()
                assert (await theirs.receive()).type is WSMsgType.PING
                await theirs.send_str("alive")
                assert await ours.texts.get() == b"alive"
            monkeypatch.setattr(frames, "QUIET_SECONDS", 0.01)
            ours._keep_alive()
            assert await ours.texts.get() is None
            assert ours.gone.is_set()

    run(scenario)


def test_a_sender_is_held_back_while_nothing_is_taken_and_loses_nothing(run, ends):
    async def scenario():
        async with ends() as (ours, theirs):
            sent = 0
            with contextlib.suppress(TimeoutError):
                # Well past what the kernel's buffers take.
                while (sent := sent + 1) < 1000:
                    await asyncio.wait_for(theirs.send_str(f"{sent:>60000}"), 0.1)
            assert sent < 1000
            assert [int(await ours.texts.get()) for _ in range(sent)] == list(range(1, sent + 1))

    run(scenario)
