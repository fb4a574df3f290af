"""Where a local portal may listen, and the sockets that it listens on."""

from __future__ import annotations

import errno
import ipaddress
import re
import socket
from dataclasses import dataclass

from wt._errors import WtError

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9.-]*))(?::([0-9]{1,5}))?")
_LOCALHOST = ("127.0.0.1", "::1")
BACKLOG = 1024


@dataclass(frozen=True)
class Listener:
    scheme: str
    sockets: tuple[socket.socket, ...]

    @property
    def host(self) -> str:
        """As a browser should name it: passkeys work for localhost, and for no IP address."""
        host = str(self.sockets[0].getsockname()[0])
        return "localhost" if host in _LOCALHOST else host

    @property
    def origin(self) -> str:
        port = self.sockets[0].getsockname()[1]
        implied = port == (443 if self.scheme == "https" else 80)
        return f"{self.scheme}://{self.host}" + ("" if implied else f":{port}")

    @property
    def url(self) -> str:
        """For programs, which then need no resolver."""
        host, port = self.sockets[0].getsockname()[:2]
        return f"{self.scheme}://{f'[{host}]' if ':' in host else host}:{port}"

    def close(self) -> None:
        for each in self.sockets:
            each.close()


def loopback_host(authority: str) -> str | None:
    """The host of HOST[:PORT], if it is localhost or a loopback address. No name is ever resolved."""
    found = _AUTHORITY.fullmatch(authority.lower())
    if not found or int(found[3] or 0) > 65535:
        return None
    if found[2] == "localhost":
        return "localhost"
    try:
        address = ipaddress.IPv6Address(found[1]) if found[1] else ipaddress.IPv4Address(found[2])
    except ValueError:
        return None
    # Whether ::ffff:127.0.0.1 counts as loopback depends on Python's version.
    return str(address) if address.is_loopback and (address.version == 4 or int(address) == 1) else None


def parse(flag: str, text: str) -> tuple[str, int]:
    found = _AUTHORITY.fullmatch(text.strip().lower())
    if not found or not found[3] or int(found[3]) > 65535:
        raise WtError(f"{flag} {text!r} is not HOST:PORT", "write one such as 127.0.0.1:8080 or [::1]:8080")
    host = loopback_host(found[0])
    if host is None:
        cause = f"{flag} {text!r} is not a loopback address, and a local portal listens on no other"
        raise WtError(cause, f"write 127.0.0.1:{found[3]}, and reach it from elsewhere through SSH")
    return _LOCALHOST[0] if host == "localhost" else host, int(found[3])


def parse_any(flag: str, text: str) -> tuple[str, int]:
    """For a listener behind a proxy, which may be on another machine. With no host, it is every address."""
    found = _AUTHORITY.fullmatch(text.strip().lower())
    if not found or not found[3] or int(found[3]) > 65535 or loopback_host(found[0]):
        return parse(flag, text)
    try:
        return str(ipaddress.ip_address(found[1] or found[2] or "0.0.0.0")), int(found[3])
    except ValueError:
        raise WtError(
            f"{flag} {text!r} is not an IP address", "give the public name with --public-url"
        ) from None


def is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host).is_loopback


def listen(flag: str, scheme: str, host: str, port: int) -> Listener:
    """A browser tries both addresses of localhost, so another account must not be left one of them."""
    twins = [other for other in _LOCALHOST if other != host] if host in _LOCALHOST else []
    # The port that the kernel picks for one address may be taken on the other.
    attempts = 1 if port else 10
    while True:
        try:
            return Listener(scheme, _bind(host, port, twins))
        except OSError as error:
            attempts -= 1
            if not attempts:
                fix = f"choose another with {flag}, or see what holds it with `ss -ltpe`"
                raise WtError(f"cannot listen on port {port}: {error.strerror}", fix) from None


def _bind(host: str, port: int, twins: list[str]) -> tuple[socket.socket, ...]:
    sockets = [_server(host, port)]
    try:
        sockets += [_server(twin, sockets[0].getsockname()[1]) for twin in twins]
    except OSError as error:
        # Without IPv6, nobody else can listen there either.
        if error.errno not in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL):
            sockets[0].close()
            raise
    return tuple(sockets)


def _server(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=BACKLOG)
