"""clients.yaml: the MCP clients that may connect, and what each may do."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from wt.access import grants, private
from wt.policy import syntax, values
from wt.policy.nodes import Invalid, Node, refusing

DEFAULT = "default"
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}")
NAME_RULE = "use up to 64 letters, digits and . _ @ -"
BOUNDS = {"max_sessions": 4096, "max_spawns_per_hour": 100_000}


@dataclass(frozen=True)
class Client:
    # The clients that have one owner share sessions. "" is the client's own name.
    owner: str = ""
    grants: frozenset[str] = frozenset()
    confirm: frozenset[str] = frozenset()
    # 0 means unset.
    max_sessions: int = 0
    max_spawns_per_hour: int = 0


@dataclass(frozen=True)
class Clients:
    require_client: bool = False
    confirm_timeout: int = 60
    listed: Mapping[str, Client] = field(default_factory=dict)


def load(state_dir: str) -> Clients:
    path = os.path.join(state_dir, "clients.yaml")
    content = private.read(path)
    return Clients() if content is None else parse(content, path)


def parse(text: str | bytes, filename: str) -> Clients:
    with refusing(filename):
        keys = syntax.parse(text).fields(
            ("require_client", "confirm_timeout", "clients"), keep_empty="clients"
        )
        if not keys:
            # So is a file whose writing failed, and that must not allow everything.
            raise Invalid(Node(None, 1), "file is empty", "to allow every client, write 'clients: {}'")
        listed = keys.get("clients", Node({}, 0))
        if listed.value in (None, ""):
            # As when its last client is commented out, which must not let every name in.
            raise Invalid(
                Node(None, listed.line), "key lists nobody", "to allow every client, write 'clients: {}'"
            )
        if not isinstance(listed.value, dict):
            raise Invalid(listed, "must be a mapping", "write each client as 'NAME:', with its keys beneath")
        return Clients(
            require_client="require_client" in keys and values.boolean(keys["require_client"]),
            confirm_timeout=_timeout(keys.get("confirm_timeout", Node.of(f"{Clients.confirm_timeout}s"))),
            listed={_name(name): _client(entry) for name, entry in listed.value.items()},
        )


def bounds(keys: Mapping[str, Node]) -> dict[str, int]:
    for key in keys.keys() & BOUNDS:
        if values.count(keys[key]) > BOUNDS[key]:
            raise Invalid(keys[key], "is too large", f"write at most {BOUNDS[key]}")
    return {key: values.count(keys[key]) for key in keys.keys() & BOUNDS}


def _client(node: Node) -> Client:
    if node.value is None:
        return Client()
    keys = node.fields(("owner", "grants", "confirm", "bounds"))
    return Client(
        _name(keys["owner"]) if "owner" in keys else "",
        grants.parse(keys.get("grants", Node([], 0))),
        grants.parse(keys.get("confirm", Node([], 0))),
        **bounds(keys.get("bounds", Node({}, 0)).fields(BOUNDS)),
    )


def _name(node: Node) -> str:
    if not NAME.fullmatch(node.text()):
        raise Invalid(node, "is not a client's name", NAME_RULE)
    return node.text()


def _timeout(node: Node) -> int:
    if not 0 < values.duration(node) <= 86400:
        raise Invalid(node, "is not between 1s and 24h", "write a duration such as 5m")
    return values.duration(node)
