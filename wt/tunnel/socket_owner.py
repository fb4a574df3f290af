"""Which account holds the other end of a TCP connection on this machine: SO_PEERCRED, by sock_diag(7)."""

from __future__ import annotations

import socket
import struct
from typing import Any

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_TCP_ESTABLISHED = 1
_ANY = 0xFFFFFFFF
# struct nlmsghdr, then struct inet_diag_req_v2 with its ports and addresses as one field.
_REQUEST = struct.Struct("=IHH8x BBxxI 36s 4xII")
# The header's type, then the state, uid and inode of struct inet_diag_msg.
_ANSWER = struct.Struct("=4xH10x xB2x 48x 12x II")


def of_peer(ours: tuple[Any, ...] | None, theirs: tuple[Any, ...] | None) -> int | None:
    """None unless a process holds it now. The addresses are those of getsockname and getpeername."""
    if not ours or not theirs:
        return None
    family = socket.AF_INET6 if ":" in ours[0] else socket.AF_INET
    hosts = (socket.inet_pton(family, end[0]) for end in (theirs, ours))
    ends = struct.pack("!HH16s16s", theirs[1], ours[1], *hosts)
    header = (_REQUEST.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(_REQUEST.pack(*header, family, socket.IPPROTO_TCP, _ANY, ends, _ANY, _ANY))
        answer = kernel.recv(4096)
    kind, state, uid, inode = _ANSWER.unpack_from(answer.ljust(_ANSWER.size, b"\0"))
    # A socket that is not yet accepted, or is closed, has no inode and may be listed as root's.
    return uid if kind == _SOCK_DIAG_BY_FAMILY and state == _TCP_ESTABLISHED and inode else None
