import asyncio
import os
from pathlib import Path

import pytest

from tests.wing import wings
from tests.wing.relay.bench import (
    Relay,
    asynchronous,
    attached,
    read_to_the_end,
    read_until,
    refusal,
    terminal,
    until,
)
from wt.tunnel.channel import WINDOW
from wt.wing.relay import attachment as served


@pytest.fixture(autouse=True)
def look_often(monkeypatch):
    monkeypatch.setattr(served, "_LOOK_EVERY", 0.02)


@asynchronous
async def test_one_controls_while_others_watch():
    client, session = Relay().client(), terminal("echo ready; while read line; do stty size; done; exit 3")
    first = await attached(client, session, cols=100, rows=30)
    watcher = await attached(client, session, spectate=True)
    assert (watcher.session["cols"], watcher.session["rows"]) == (100, 30)
    assert await refusal(client.attach(session)) == "attached"

    await first.resize(90, 20)
    await first.type(b"\r")
    await read_until(first, b"20 90")
    await read_until(watcher, b"20 90")
    assert (watcher.session["cols"], watcher.session["rows"]) == (90, 20)
    (card,) = (await client.request("sessions.list"))["sessions"]
    assert (card["attached"], card["viewers"], card["cols"]) == (True, 2, 90)
    assert "20 90" in card["preview"]

    second = await attached(client, session, takeover=True)
    assert await read_to_the_end(first) == {"reason": "taken_over"}
    await second.type(b"\x04")
    for each in (second, watcher):
        assert await read_to_the_end(each) == {"reason": "exited", "exit_code": 3}
    (card,) = (await client.request("sessions.history"))["sessions"]
    assert (card["exit_code"], "20 90" in card["preview"]) == (3, True)
    assert (await client.request("sessions.list"))["sessions"] == []


@asynchronous
async def test_a_spectator_can_do_nothing_and_can_be_forbidden():
    relay, session = Relay(), terminal()
    client = relay.client()
    for misdeed in (lambda it: it.type(b"BAD"), lambda it: it.resize(11, 11), None):
        watcher = await attached(client, session, spectate=True)
        await misdeed(watcher) if misdeed else relay.configure("spectate: false")
        assert await refusal(read_to_the_end(watcher)) == "not_allowed"
        record = wings.audit()[-1]
        assert (record["tool"], record["target"], record["decision"]) == ("pty.attach", session, "error")
    assert await refusal(client.attach(session, spectate=True)) == "not_allowed"
    (card,) = (await client.request("sessions.list"))["sessions"]
    assert (card["preview"].strip(), card["cols"]) == ("ready", 80)


@asynchronous
async def test_a_slow_viewer_holds_up_nobody_and_costs_the_relay_one_window():
    relay = Relay()
    session = terminal("echo ready; read line; seq 200000; echo finished; touch finished; read line")
    client = relay.client()
    slow, fast = await attached(client, session, spectate=True), await attached(client, session)
    await fast.type(b"\r")
    expected = b"".join(b"%d\r\n" % number for number in range(1, 200_001))
    assert expected in await read_until(fast, b"finished")
    await until(Path("finished").exists)
    assert await client.request("wing.info")
    assert sum(len(each["payload"]) for each in relay.down if each["channel"] == 1) < 2 * WINDOW
    assert expected in await read_until(slow, b"finished")


@asynchronous
async def test_a_long_paste_arrives_whole_even_if_its_sender_leaves_at_once():
    client, session = Relay().client(), terminal("stty raw -echo; echo ready; exec cat > pasted")
    attachment, paste = await attached(client, session), os.urandom(1 << 19).hex().encode()
    await attachment.type(paste)
    await until(lambda: Path("pasted").exists() and Path("pasted").stat().st_size == len(paste))
    await attachment.type(b"!")
    attachment.close()
    await until(lambda: Path("pasted").read_bytes() == paste + b"!")


@asynchronous
async def test_a_client_that_vanishes_frees_its_terminal():
    relay, session = Relay(), terminal()
    await attached(relay.client(), session)
    relay.to_wing({"type": "client.closed", "client_id": relay.up[0]["client_id"]})
    await until(lambda: not relay.board._lines)
    await attached(relay.client(), session)


@asynchronous
async def test_narrower_paths_end_an_attachment(home, workspace):
    relay, session = Relay(f"paths: [{workspace}]"), terminal()
    attachment = await attached(relay.client(), session)
    relay.configure(f"paths: [{home}/elsewhere]")
    await attachment.type(b"BAD")
    assert await refusal(read_to_the_end(attachment)) == "not_allowed"
    relay.configure("{}")
    assert "BAD" not in (await relay.client().request("session.read", session=session))["text"]


@asynchronous
async def test_typing_where_there_is_no_sandbox_needs_the_operators_leave():
    relay, session = Relay(), terminal(isolation="outer-boundary")
    client = relay.client()
    assert await refusal(client.attach(session)) == "not_allowed"
    await attached(client, session, spectate=True)
    relay.configure("allow_unsandboxed: true")
    await attached(client, session)
    assert wings.audit()[-1]["isolation"] == "outer-boundary"


@asynchronous
async def test_a_preview_is_announced_and_is_only_ever_a_plain_file_of_the_workspace(home, workspace):
    client, session = Relay().client(), terminal()
    attachment = await attached(client, session)
    reader = asyncio.create_task(read_to_the_end(attachment))
    file, secret = Path(".wt-preview"), home / "secret"
    secret.write_text("secret")

    async def preview():
        return (await client.request("preview.get", session=session))["text"]

    for plant in (file.symlink_to, file.hardlink_to, lambda _: os.mkfifo(file)):
        plant(secret)
        assert await preview() == ""
        file.unlink()
    assert attachment.preview_changes == 0

    file.write_text("é" * 100_000)
    await until(lambda: attachment.preview_changes)
    assert await preview() == "é" * (64 << 10)
    Path(f".wt-preview-{session}").write_bytes(b"own \xff")
    assert await preview() == "own \ufffd"

    workspace.rename(home / "moved")
    workspace.symlink_to(home / "moved")
    assert await preview() == ""
    reader.cancel()
