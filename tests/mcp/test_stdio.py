"""`wt mcp stdio`, driven by the official Python client."""

import json
import os

import anyio
import pytest

from tests.sandbox.eggs import eventually
from tests.wing import wings
from wt._paths import state_dir
from wt.mcp.tools import TOOLS
from wt.wing import process


def connect(*flags, mode="auto"):
    from mcp import Client, StdioServerParameters

    program, *words = [*wings.WT, "mcp", "stdio", *flags]
    return Client(StdioServerParameters(command=program, args=words, env=dict(os.environ)), mode=mode)


@pytest.mark.namespaces
@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_a_terminal_in_each_revision(mode, revision):
    wings.start()

    async def scenario():
        async with connect("--client", "a", mode=mode) as client:
            assert client.protocol_version == revision
            assert "wingthing-sandbox" in client.instructions
            assert [tool.name for tool in (await client.list_tools()).tools] == list(TOOLS)
            started = await client.call_tool("terminal_start", {"command": ["sh"], "label": "s"})
            assert json.loads(started.content[0].text) == started.structured_content
            process.stop(state_dir())
            assert "no wing" in (await client.call_tool("terminal_list")).structured_content["error"]
            wings.start()
            await client.call_tool(
                "terminal_send", {"session": "s", "input": "echo é$((6*7))", "enter": True}
            )
            waited = await client.call_tool("terminal_wait", {"session": "s", "contains": "é42"})
            assert waited.structured_content["outcome"] == "matched"
            assert (await client.call_tool("terminal_list", {"principal": "b"})).is_error
            assert (await client.call_tool("approval_list")).is_error

    anyio.run(scenario)
    assert [each["principal"] for each in wings.audit()] == ["a"] * 5


def test_ungranted_tools_are_hidden_and_a_cancelled_call_is_withdrawn(monkeypatch):
    wings.start(clients="clients: {a: {grants: [wing.read], confirm: [wing.read]}}")
    monkeypatch.setenv("WT_MCP_CLIENT", "a")

    def waiting():
        return wings.client(operator=True)("approval_list")["waiting"]

    async def scenario():
        async with connect() as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["wing_list"]
            async with anyio.create_task_group() as calls:
                calls.start_soon(client.call_tool, "wing_list")
                await anyio.to_thread.run_sync(eventually, waiting)
                refused = await client.call_tool("terminal_list")
                assert refused.is_error and "terminal.read" in refused.structured_content["error"]
                calls.cancel_scope.cancel()
            await anyio.to_thread.run_sync(eventually, lambda: not waiting())

    anyio.run(scenario)


def test_it_starts_no_wing_and_says_why_it_is_refused():
    assert "no wing is running" in wings.wt("mcp", "stdio", status=1)
    assert not os.path.exists(state_dir())
    wings.start(clients="clients: {a: }")
    assert "does not list" in wings.wt("mcp", "stdio", status=1)
    assert "allow_unsandboxed" in wings.wt("mcp", "stdio", "--client", "a", "--unsandboxed", status=1)
