"""All that the gateway asks of the host's network. Tests replace it, and so send nothing anywhere."""

from __future__ import annotations

import socket
import struct
import time
from collections.abc import Sequence
from itertools import zip_longest

DIAL_SECONDS = 10.0
# How long an address that does not answer delays the next one.
_ATTEMPT_SECONDS = 3.0

# rtnetlink(7): struct nlmsghdr, struct rtmsg, and one struct rtattr.
_ROUTE_QUERY = struct.Struct("=IHH8x BB10x HH")
_ROUTE_REPLY = struct.Struct("=4xH10x 7xB")
_RTM_NEWROUTE = 24
_RTM_GETROUTE = 26
_NLM_F_REQUEST = 1
_RTA_DST = 1
_RTN_LOCAL = 2


class HostNetwork:
    def resolve(self, name: str) -> list[str]:
        answers = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(str(answer[4][0]) for answer in answers))

    def is_own(self, address: str) -> bool:
        """Whether the kernel would deliver to this machine. It is asked each time: addresses come and go."""
        family = _family(address)
        packed = socket.inet_pton(family, address)
        size = len(packed)
        query = _ROUTE_QUERY.pack(
            _ROUTE_QUERY.size + size, _RTM_GETROUTE, _NLM_F_REQUEST, family, size * 8, 4 + size, _RTA_DST
        )
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
            kernel.send(query + packed)
            return _ROUTE_REPLY.unpack_from(kernel.recv(4096)) == (_RTM_NEWROUTE, _RTN_LOCAL)

    def dial(self, address: str, port: int, timeout: float) -> socket.socket:
        connection = socket.socket(_family(address))
        try:
            connection.settimeout(timeout)
            connection.connect((address, port))
        except OSError:
            connection.close()
            raise
        return connection


def dial_first(network: HostNetwork, addresses: Sequence[str], port: int) -> socket.socket:
    """Connect to the first address that answers. The families take turns, in case one of them is broken."""
    deadline = time.monotonic() + DIAL_SECONDS
    preferred = [address for address in addresses if _family(address) == _family(addresses[0])]
    others = [address for address in addresses if address not in preferred]
    waiting = [address for pair in zip_longest(preferred, others) for address in pair if address]
    failure: OSError = TimeoutError("timed out")
    while waiting and (left := deadline - time.monotonic()) > 0:
        address = waiting.pop(0)
        try:
            return network.dial(address, port, min(left, _ATTEMPT_SECONDS) if waiting else left)
        except OSError as error:
            # "Connection refused" from one family says more than "unreachable" from the other.
            failure = failure if isinstance(failure, ConnectionRefusedError) else error
    raise failure


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET
