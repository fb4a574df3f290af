"""What WebRTC may contact: the servers of `ice_servers`, and the addresses in a peer's description."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass, field

from wt.policy.nodes import Invalid, Node
from wt.tunnel.envelopes import RejectedError

MOST_CANDIDATES = 64
_PLACE = r"[A-Za-z0-9.-]{1,253}(?::(?P<port>[0-9]{1,5}))?"
# Those that aiortc uses. It would pass over any other in silence.
_URLS = {
    "stun": re.compile(rf"stun:{_PLACE}"),
    "turn": re.compile(rf"turn:{_PLACE}(\?transport=(udp|tcp))?"),
    "turns": re.compile(rf"turns:{_PLACE}(\?transport=tcp)?"),
}


@dataclass(frozen=True)
class IceServer:
    url: str
    username: str = ""
    credential: str = field(default="", repr=False)


def read_servers(node: Node) -> tuple[IceServer, ...]:
    """Each entry is a URL, or has `urls`, and for TURN `username` and `credential`."""
    servers = []
    for entry in node.items():
        is_mapping = isinstance(entry.value, dict)
        keys = entry.fields(("urls", "username", "credential")) if is_mapping else {"urls": entry}
        if "urls" not in keys:
            raise Invalid(entry, "has no urls", "write 'urls: [stun:HOST:PORT]'")
        login = [keys[name].text() if name in keys else "" for name in ("username", "credential")]
        for url in keys["urls"].items():
            scheme = url.text().partition(":")[0]
            found = _URLS[scheme].fullmatch(url.text()) if scheme in _URLS else None
            if not found or not 0 < int(found["port"] or 1) < 1 << 16:
                raise Invalid(url, "is not a STUN or TURN server", "write stun:HOST:PORT or turn:HOST:PORT")
            if scheme != "stun" and not all(login):
                raise Invalid(url, "is a TURN server with no login", "give username and credential")
            servers.append(IceServer(url.text(), *login))
    return tuple(servers)


def vetted(description: object) -> str:
    """A peer's SDP, if it asks for data alone, without the candidates that are not one machine's address.

    Audio or video would put a codec behind the channel, and a name would be looked up by multicast.
    """
    lines = description.splitlines() if isinstance(description, str) else []
    if [line.split(" ")[0] for line in lines if line.startswith("m=")] != ["m=application"]:
        raise RejectedError("a WebRTC description must ask for data channels and nothing else")
    kept = [line for line in lines if not line.startswith("a=candidate:") or _is_unicast(line)]
    if sum(line.startswith("a=candidate:") for line in kept) > MOST_CANDIDATES:
        raise RejectedError(f"a WebRTC description is limited to {MOST_CANDIDATES} candidates")
    return "".join(f"{line}\r\n" for line in kept)


def _is_unicast(candidate: str) -> bool:
    try:
        address = ipaddress.ip_address(candidate.split()[4])
    except (IndexError, ValueError):
        return False
    return not (
        address.is_multicast or address.is_unspecified or address.is_link_local or address.is_reserved
    )
