"""Operates a terminal for the wing. Each call works on one that has ended too, from what it left on disk."""

from __future__ import annotations

import asyncio
import time
from typing import Any, Literal

from wt._errors import WtError
from wt.terminal import protocol, store

_LOOK_EVERY = 0.05


async def describe(terminal: store.Terminal) -> dict[str, Any]:
    """`state` and `status`; while it runs also `attached`, `idle_seconds`, `cols`, `rows` and more."""
    answer = await _ask(terminal, op="status")
    if answer is not None:
        return {**answer, "state": "running" if answer["status"] is None else "exited"}
    status = (store.load(terminal.directory) or terminal).status
    return {"state": "lost" if status is None else "exited", "status": status}


async def read(terminal: store.Terminal) -> dict[str, str]:
    """`screen` is what is visible; `text` has the scrollback too. Neither has escape sequences."""
    return await _ask(terminal, op="read") or terminal.saved_screen()


async def preview(terminal: store.Terminal, lines: int = 12) -> str:
    """The last lines on the screen, as plain text."""
    screen: str = (await _ask(terminal, op="screen") or terminal.saved_screen())["screen"]
    return "\n".join(screen.rstrip().split("\n")[-lines:])


async def send(terminal: store.Terminal, keys: str) -> None:
    if await _ask(terminal, op="send", input=keys) is None:
        raise WtError(f"session {terminal.id} has ended")


async def stop(terminal: store.Terminal) -> dict[str, Any]:
    """SIGHUP and SIGTERM, then SIGKILL after five seconds. Returns its description once it has ended."""
    await _ask(terminal, op="stop")
    await wait(terminal, timeout=protocol.ANSWER_SECONDS)
    return await describe(terminal)


async def wait(
    terminal: store.Terminal, *, timeout: float, contains: str | None = None, idle: float | None = None
) -> Literal["matched", "idle", "exited", "timeout"]:
    """Until the text appears, there has been no output for `idle` seconds, or the command ends."""
    deadline = time.monotonic() + timeout
    searched = -1
    while True:
        now = await describe(terminal)
        if contains is not None and now.get("output_bytes") != searched:
            searched = now.get("output_bytes", -1)
            if contains in (await read(terminal))["text"]:
                return "matched"
        if now["state"] != "running":
            return "exited"
        if idle is not None and now["idle_seconds"] >= idle:
            return "idle"
        if time.monotonic() >= deadline:
            return "timeout"
        await asyncio.sleep(_LOOK_EVERY)


async def _ask(terminal: store.Terminal, **request: Any) -> dict[str, Any] | None:
    """None if the holder has gone."""
    try:
        connection, token = terminal.connect()
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        try:
            async with asyncio.timeout(protocol.ANSWER_SECONDS):
                hello = protocol.message(version=protocol.VERSION, token=token, mode="command")
                writer.write(hello + protocol.message(**request))
                await _answer(terminal, reader)
                return await _answer(terminal, reader)
        finally:
            writer.close()
    except (ConnectionError, FileNotFoundError, asyncio.IncompleteReadError):
        return None
    except (TimeoutError, BlockingIOError) as error:
        raise terminal.silence() from error


async def _answer(terminal: store.Terminal, reader: asyncio.StreamReader) -> dict[str, Any]:
    _, length = protocol.HEADER.unpack(await reader.readexactly(protocol.HEADER.size))
    answer = protocol.parse(await reader.readexactly(length))
    if "error" in answer:
        raise WtError(f"session {terminal.id}: {answer['error']}", answer.get("fix", ""))
    return answer
