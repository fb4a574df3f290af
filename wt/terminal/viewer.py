"""A live view of a terminal, for an asyncio loop that serves many.

It reads from the holder only when it is read from. So a slow consumer costs this process no memory, and the
holder, which never waits for a viewer, decides when one must skip ahead.
"""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections import deque
from collections.abc import Awaitable
from typing import Any, Self, TypeVar

from wt._errors import WtError
from wt.terminal import protocol, store

LARGEST_READ = 1 << 15
_Result = TypeVar("_Result")


class OccupiedError(WtError):
    """Someone else is in control."""


class Viewer:
    def __init__(self, terminal: store.Terminal, *, controls: bool) -> None:
        self._terminal = terminal
        self._controls = controls
        self._connection: socket.socket | None = None
        self._frames = protocol.Frames(protocol.LARGEST_ANSWER)
        self._received: deque[tuple[int, bytes]] = deque()
        self._unread = bytearray()
        self._sending = asyncio.Lock()
        self._waiting = 0
        self._admitted = self._closed = False
        self.cols, self.rows = 80, 24
        # How often output was missed, and made up for with a fresh painting.
        self.skips = 0
        # "exited", "taken over", "lost" or "closed", once read() has returned nothing.
        self.end = ""
        self.status: int | None = None

    @classmethod
    async def control(cls, terminal: store.Terminal, *, cols: int, rows: int, takeover: bool = False) -> Self:
        return await cls(terminal, controls=True)._open(
            mode="control", takeover=takeover, **_size(cols, rows)
        )

    @classmethod
    async def watch(cls, terminal: store.Terminal) -> Self:
        terminal.check_may_be_watched()
        return await cls(terminal, controls=False)._open(mode="watch")

    async def read(self) -> bytes:
        """The painting of the scrollback and screen, then output. It was written for `cols` and `rows`."""
        await asyncio.sleep(0)  # a flood never makes us wait, and must not starve the loop
        while not self._unread and not self.end:
            await self._advance()
        while len(self._unread) < LARGEST_READ and self._received and self._received[0][0] == protocol.DATA:
            self._unread += self._received.popleft()[1]
        output = bytes(self._unread[:LARGEST_READ])
        del self._unread[:LARGEST_READ]
        return output

    async def type(self, keys: bytes) -> None:
        """Waits while the command is far behind with its input. After the end, keys go nowhere."""
        for start in range(0, len(keys), LARGEST_READ):
            await self._command(protocol.data(keys[start : start + LARGEST_READ]))

    async def resize(self, cols: int, rows: int) -> None:
        await self._command(protocol.message(op="resize", **_size(cols, rows)))

    def close(self) -> None:
        """A read() that is waiting returns nothing."""
        self.end = self.end or "closed"
        self._unread.clear()
        self._received.clear()
        self._hang_up()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    async def _open(self, **hello: object) -> Self:
        try:
            async with asyncio.timeout(protocol.ANSWER_SECONDS):
                self._connection, token = self._terminal.connect()
                await self._send(protocol.message(version=protocol.VERSION, token=token, **hello))
                while not self._unread and not self.end:
                    await self._advance()
        except (ConnectionError, FileNotFoundError):
            self._holder_has_gone()
        except BaseException as error:
            self.close()
            if isinstance(error, TimeoutError | BlockingIOError):
                raise self._terminal.silence() from error
            raise
        return self

    async def _advance(self) -> None:
        if self._received:
            kind, body = self._received.popleft()
            if kind == protocol.DATA:
                self._unread += body
            else:
                self._heed(protocol.parse(body))
            return
        assert self._connection
        received = await self._wait_for(asyncio.get_running_loop().sock_recv(self._connection, 1 << 17))
        if self.end:
            return
        if received:
            self._received.extend(self._frames.feed(received))
        else:
            self._holder_has_gone()

    def _heed(self, message: dict[str, Any]) -> None:
        if "error" in message:
            self.close()
            refusal = OccupiedError if message["error"] == protocol.OCCUPIED else WtError
            raise refusal(f"session {self._terminal.id}: {message['error']}", message.get("fix", ""))
        self.cols, self.rows = message.get("cols", self.cols), message.get("rows", self.rows)
        self._admitted = True
        self.skips += message.get("skipped", 0)
        if "end" in message:
            self._finish(message["end"], message.get("status"), message.get("text", ""))

    def _holder_has_gone(self) -> None:
        status = (store.load(self._terminal.directory) or self._terminal).status
        text = self._terminal.saved_screen()["text"]
        self.skips += self._admitted
        self._finish("lost" if status is None else "exited", status, text)

    def _finish(self, end: str, status: int | None, text: str) -> None:
        self.end, self.status = end, status
        if text:
            self._unread += f"\n{text}\n".replace("\n", "\r\n").encode()
        self._hang_up()

    async def _command(self, frame: bytes) -> None:
        if not self._controls:
            raise WtError(f"this view of session {self._terminal.id} is read-only")
        await self._send(frame)

    async def _send(self, frame: bytes) -> None:
        async with self._sending:
            if self._connection and not self._closed:
                await self._wait_for(asyncio.get_running_loop().sock_sendall(self._connection, frame))

    async def _wait_for(self, operation: Awaitable[_Result]) -> _Result | None:
        """A failure to send is not the end: the holder's last output may still be waiting to be read."""
        self._waiting += 1
        try:
            return await operation
        except ConnectionError:
            return None
        finally:
            self._waiting -= 1
            if self._closed:
                self._hang_up()

    def _hang_up(self) -> None:
        """The descriptor stays open while the loop watches it, or its number could become another's."""
        self._closed = True
        if self._connection:
            with contextlib.suppress(OSError):
                self._connection.shutdown(socket.SHUT_RDWR)
            if not self._waiting:
                self._connection.close()


def _size(cols: int, rows: int) -> dict[str, int]:
    try:
        cols, rows = protocol.size({"cols": cols, "rows": rows})
    except protocol.ProtocolError as error:
        raise WtError(str(error)) from None
    return {"cols": cols, "rows": rows}
