"""Has the wing start `claude` through `wt mcp stdio`, and prints each tool's result."""

import json
import subprocess

server = subprocess.Popen(
    ["wt", "mcp", "stdio", "--client", "planner"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)


def ask(method, **parameters):
    send(id=1, method=method, params=parameters)
    return json.loads(server.stdout.readline())["result"]


def call(tool, **arguments):
    result = ask("tools/call", name=tool, arguments=arguments)["structuredContent"]
    print(json.dumps(result), flush=True)
    return result


ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "lab", "version": "1"})
send(method="notifications/initialized")
session = call("agent_start", agent="claude")["session"]
call("terminal_wait", session=session, contains=" has ", timeout_seconds=180)
call("terminal_read", session=session)
call("terminal_stop", session=session)
server.stdin.close()
server.wait()
