"""Host names and the patterns that match them, shared by the policy and the proxy. On the launch path."""

from __future__ import annotations

_LABEL_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789-_")


def canonical(host: str) -> str:
    """The one spelling of a name or address: lower case, no trailing dot, no brackets.

    Raises ValueError for anything else, such as a port, a zone, or a name outside ASCII.
    """
    # Checked before lower(), which turns the Kelvin sign into "k".
    if not host.isascii():
        raise ValueError("a host name must be ASCII")
    if ":" in host:
        return _canonical_ipv6(host[1:-1] if host[0] + host[-1] == "[]" else host)
    name = host.lower().removesuffix(".")
    labels = name.split(".")
    if len(name) > 253 or not all(
        0 < len(label) < 64 and set(label) <= _LABEL_CHARACTERS for label in labels
    ):
        raise ValueError("not a host name")
    # A resolver reads 2130706433, 0x7f.1 and 0177.0.0.1 as addresses, so they must not pass as names.
    if _is_number(labels[-1]) and not (len(labels) == 4 and all(map(_is_octet, labels))):
        raise ValueError("an IPv4 address must be four decimal numbers")
    return name


def canonical_pattern(pattern: str) -> str:
    """As `canonical`, but `*` and `*.suffix` are accepted too."""
    if pattern == "*":
        return pattern
    if not pattern.startswith("*."):
        return canonical(pattern)
    suffix = canonical(pattern[2:])
    if is_address(suffix):
        raise ValueError("a wildcard cannot apply to an address")
    return "*." + suffix


def matches(pattern: str, host: str) -> bool:
    """Whether a canonical pattern allows a host. A malformed host matches nothing, not even `*`."""
    try:
        return pattern in covering(canonical(host))
    except ValueError:
        return False


def covering(pattern: str) -> list[str]:
    """Every pattern that allows all that this canonical host or pattern does, narrowest first."""
    if pattern == "*":
        return ["*"]
    if is_address(pattern):
        return [pattern, "*"]
    labels = pattern.split(".")
    first = 2 if labels[0] == "*" else 1
    return [pattern, *("*." + ".".join(labels[start:]) for start in range(first, len(labels))), "*"]


def is_address(host: str) -> bool:
    """Whether a canonical host is an IP literal."""
    return ":" in host or host.rpartition(".")[2].isdigit()


def is_loopback(host: str) -> bool:
    """Whether a canonical host means this machine without asking DNS."""
    return host in ("localhost", "::1") or (host.startswith("127.") and is_address(host))


def _is_number(label: str) -> bool:
    return label.isdigit() or (label.startswith("0x") and not label[2:].strip("0123456789abcdef"))


def _is_octet(label: str) -> bool:
    return label.isdigit() and int(label) < 256 and label == str(int(label))


def _canonical_ipv6(text: str) -> str:
    from ipaddress import IPv6Address

    if "%" in text:
        raise ValueError("an IPv6 address must not have a zone")
    address = IPv6Address(text)
    return str(address.ipv4_mapped or address)
