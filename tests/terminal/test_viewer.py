import asyncio
import hashlib
import os
import signal
import socket
from types import SimpleNamespace

import pytest
from uvloop import run

from tests.terminal.terminals import ended, holder_pid, start
from wt._errors import WtError
from wt.terminal import client, protocol
from wt.terminal.viewer import LARGEST_READ, OccupiedError, Size, Viewer


async def read_until(viewer, marker=None):
    seen = bytearray()
    async with asyncio.timeout(60):
        while not (marker and marker in seen[-2 * LARGEST_READ :]) and (output := await viewer.shown.get()):
            if isinstance(output, Size):
                output = b"<%dx%d>" % output
            assert len(output) <= LARGEST_READ
            seen += output
    return bytes(seen)


def test_typing_resizing_watching_and_taking_over():
    terminal = start("echo ready; read line; stty size; read line; exit 5")

    async def scenario():
        first, watcher = await Viewer.control(terminal, cols=90, rows=20), await Viewer.watch(terminal)
        assert watcher.first_size == (90, 20)
        with pytest.raises(WtError, match="read-only"):
            watcher.type(b"\r")
        with pytest.raises(OccupiedError):
            await Viewer.control(terminal, cols=80, rows=24)
        second = await Viewer.control(terminal, cols=80, rows=24, takeover=True)
        await read_until(first)
        assert first.end == "taken over"
        first.type(b"ignored\r")
        second.resize(100, 30)
        second.type(b"\r")
        assert b"<100x30>" in (await read_until(watcher, b"30 100")).partition(b"30 100")[0]
        assert await client.preview(terminal, 1) == "30 100"
        second.type(b"\r")
        for viewer in (second, watcher):
            await read_until(viewer)
            assert (viewer.end, viewer.status) == ("exited", 5)

    run(scenario())
    ended(terminal)

    async def afterwards():
        viewer = await Viewer.watch(terminal)
        assert b"30 100\r\n" in await read_until(viewer)
        assert (viewer.end, viewer.status, await client.preview(terminal, 1)) == ("exited", 5, "30 100")

    run(afterwards())


def test_a_stalled_viewer_holds_up_nobody_and_the_others_lose_no_byte():
    # Each burst fits a viewer's buffer, and all three do not.
    terminal = start(
        "stty -echo; echo ready; for n in 1 2 3; do read x; head -c 2M /dev/zero; echo $n.; done"
    )

    async def scenario():
        reader, stalled = await Viewer.control(terminal, cols=80, rows=24), await Viewer.watch(terminal)
        await read_until(reader, b"ready")
        for mark in (b"1.", b"2.", b"3."):
            reader.type(b"\r")
            assert (await read_until(reader, mark)).count(0) == 2 << 20
        reader.type(b"typed as it ends")
        await read_until(reader)
        assert b"3." in await read_until(stalled)
        assert [(each.skips, each.status) for each in (reader, stalled)] == [(0, 0), (1, 0)]

    run(scenario())


def test_a_paste_waits_for_a_command_that_is_not_reading_and_arrives_whole(tmp_path):
    paste, go = os.urandom(1 << 20).hex().encode(), tmp_path / "go"
    os.mkfifo(go)
    terminal = start(f"stty raw -echo; echo ready; read x < {go}; head -c {len(paste)} | sha256sum")

    async def scenario():
        viewer, held_up = await Viewer.control(terminal, cols=80, rows=24), False
        await read_until(viewer, b"ready")
        for offset in range(0, len(paste), LARGEST_READ):
            if send_later := viewer.type(paste[offset : offset + LARGEST_READ]):
                if offset > 1 << 20 and not held_up:
                    held_up = go.write_text("\n")
                await send_later()
        assert held_up
        assert hashlib.sha256(paste).hexdigest().encode() in await read_until(viewer)

    run(scenario())


def test_closing_wakes_a_reader_and_a_killed_holder_is_lost():
    terminal = start("sleep 60")

    async def scenario():
        descriptors = len(os.listdir("/proc/self/fd"))
        closed, other = await Viewer.watch(terminal), await Viewer.watch(terminal)
        await closed.shown.get()
        reading = asyncio.create_task(closed.shown.get())
        await client.describe(terminal)
        closed.close()
        assert await reading is None
        os.kill(holder_pid(terminal), signal.SIGKILL)
        await read_until(other)
        assert (other.end, other.status) == ("lost", None)
        assert len(os.listdir("/proc/self/fd")) == descriptors

    # uvloop keeps a descriptor in reserve from its first stream on.
    asyncio.run(scenario())


def test_spectate_false_refuses_a_watcher():
    with pytest.raises(WtError, match="spectate"):
        run(Viewer.watch(start("sleep 60", meta={"spectate": "no"})))


@pytest.fixture
def played():
    """A holder's end of the connection, and a terminal that leads to it."""
    ours, holder = socket.socketpair()
    ours.setblocking(False)
    holder.sendall(protocol.message(cols=8, rows=8))
    with holder:
        yield holder, SimpleNamespace(connect=lambda: (ours, "token"))


@pytest.mark.parametrize("is_pasting", [False, True])
def test_a_holder_that_goes_with_keys_unread_is_still_read_to_the_end(played, monkeypatch, is_pasting):
    """That resets the connection, after which uvloop calls its reader only once."""
    monkeypatch.setattr("wt.terminal.viewer._SECONDS_BETWEEN_LOOKS", 60 if is_pasting else 0.05)
    holder, terminal = played

    async def scenario():
        viewer, seen, send_later = await Viewer.control(terminal, cols=8, rows=8), [], None
        showing = asyncio.create_task(viewer.shown.each(seen.append))
        await asyncio.sleep(0)
        while is_pasting and not send_later:
            send_later = viewer.type(bytes(LARGEST_READ))
        holder.sendall(protocol.data(bytes(100_000)) + protocol.message(end="taken over"))
        holder.close()
        if send_later:
            await asyncio.sleep(0.01)
            await send_later()
        await asyncio.wait_for(showing, 20)
        assert (b"".join(seen), viewer.end) == (bytes(100_000), "taken over")

    run(scenario())


def test_output_that_has_piled_up_is_shown_in_few_parts_and_in_order(played):
    """Each part costs a channel's window 256 bytes, however short it is."""
    (holder, terminal), short, seen = played, protocol.data(b"x") * 1000, []
    holder.sendall(short + protocol.message(cols=9, rows=9) + short + protocol.message(end="exited"))

    async def scenario():
        await (await Viewer.control(terminal, cols=8, rows=8)).shown.each(seen.append)
        assert seen == [b"x" * 1000, Size(9, 9), b"x" * 1000]

    run(scenario())
