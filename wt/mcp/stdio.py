"""An MCP server on stdio that only forwards. It decides nothing, and opens no file of the wing's.

Each call has a connection of its own. So a restarted wing is found again, and a cancelled call is withdrawn.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Any

import anyio
import anyio.to_thread
import mcp.types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from wt import __version__
from wt._errors import WtError
from wt.mcp.control import Connection
from wt.mcp.tools import TOOLS

_MOST_CALLS = 64
_INSTRUCTIONS = {
    "wingthing-sandbox": "Isolation: wingthing-sandbox. Every terminal and agent started here runs in a "
    "sandbox, which sandbox_explain describes. Sessions outlive this connection.",
    "outer-boundary": "Isolation: outer-boundary. Terminals and agents started here have NO sandbox: they "
    "can do all that the wing's user can. Sessions outlive this connection.",
}


class Forwarder:
    def __init__(self, state_dir: str, hello: dict[str, Any], welcome: dict[str, Any]) -> None:
        self._state_dir, self._hello, self._welcome = state_dir, hello, welcome
        self._connections = anyio.Semaphore(_MOST_CALLS)
        self._threads = anyio.CapacityLimiter(_MOST_CALLS)

    async def serve(self) -> None:
        server: Server[Any] = Server(
            "wingthing",
            version=__version__,
            instructions=_INSTRUCTIONS[self._welcome["isolation"]],
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list_tools(self, _context: object, _parameters: object) -> types.ListToolsResult:
        try:
            async with self._connect() as connection:
                self._welcome = connection.welcome
        except WtError:
            pass  # the last list stands, and a call will say what is wrong
        tools = [
            types.Tool(
                name=name,
                description=tool.description,
                input_schema=tool.schema,
                annotations=types.ToolAnnotations(read_only_hint=tool.grant.endswith(".read")),
            )
            for name, tool in TOOLS.items()
            if self._welcome["grants"].get(tool.grant)
        ]
        return types.ListToolsResult(tools=tools)

    async def _call_tool(self, _context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            async with self._connect() as connection:
                result = await anyio.to_thread.run_sync(
                    connection.call, call.name, call.arguments, abandon_on_cancel=True, limiter=self._threads
                )
            failed = False
        except WtError as error:
            result, failed = {"error": str(error)}, True
        # A file's name need not be UTF-8, and MCP's text must be.
        text = json.dumps(result, ensure_ascii=False).encode(errors="replace").decode()
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)],
            structured_content=json.loads(text),
            is_error=failed,
        )

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[Connection]:
        async with self._connections:
            connection = await anyio.to_thread.run_sync(lambda: Connection(self._state_dir, **self._hello))
            with closing(connection):
                yield connection


def run(state_dir: str, hello: dict[str, Any], welcome: dict[str, Any]) -> None:
    async def serve() -> None:
        await Forwarder(state_dir, hello, welcome).serve()

    anyio.run(serve)
