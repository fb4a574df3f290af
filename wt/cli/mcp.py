"""wt mcp stdio"""

import argparse
import os
from contextlib import closing

from wt._errors import WtError
from wt._paths import state_dir
from wt.mcp.control import Connection


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="wt mcp", description="Offer the wing's tools to an MCP client.")
    stdio = parser.add_subparsers(required=True, metavar="TRANSPORT").add_parser(
        "stdio", help="forward stdin and stdout to the running wing", allow_abbrev=False
    )
    stdio.add_argument("--client", metavar="NAME", help="a name in clients.yaml; default: $WT_MCP_CLIENT")
    stdio.add_argument("--unsandboxed", action="store_true", help="start sessions with no sandbox")
    options = parser.parse_args(argv)

    client = options.client or os.environ.get("WT_MCP_CLIENT", "")
    hello = {"client": client, "unsandboxed": options.unsandboxed, "cwd": os.getcwd()}
    with closing(Connection(state_dir(), **hello)) as connection:
        welcome = connection.welcome
    if "error" in welcome:
        raise WtError(welcome["error"])

    from wt.mcp import stdio as forwarder

    forwarder.run(state_dir(), {**hello, "wing_id": welcome["wing_id"]}, welcome)
    return 0
