import subprocess
import sys
from ipaddress import IPv4Address, IPv6Address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.egress.rig import PUBLIC, PUBLIC_V6
from wt.egress.addresses import Scope, scope_of

# First and last address of each range, written apart from the table that is under test.
NOT_PUBLIC_V4 = [
    (IPv4Address(first), IPv4Address(last))
    for first, last in map(
        str.split,
        (
            "0.0.0.0 0.255.255.255",
            "10.0.0.0 10.255.255.255",
            "100.64.0.0 100.127.255.255",
            "127.0.0.0 127.255.255.255",
            "168.63.129.16 168.63.129.16",
            "169.254.0.0 169.254.255.255",
            "172.16.0.0 172.31.255.255",
            "192.0.0.0 192.0.0.255",
            "192.0.2.0 192.0.2.255",
            "192.88.99.0 192.88.99.255",
            "192.168.0.0 192.168.255.255",
            "198.18.0.0 198.19.255.255",
            "198.51.100.0 198.51.100.255",
            "203.0.113.0 203.0.113.255",
            "224.0.0.0 255.255.255.255",
        ),
    )
]
EDGES = [int(edge) + step for pair in NOT_PUBLIC_V4 for edge in pair for step in (-1, 0, 1)]
EDGES = [IPv4Address(edge) for edge in EDGES if 0 <= edge < 2**32]
ipv4 = st.one_of(st.sampled_from(EDGES), st.integers(0, 2**32 - 1).map(IPv4Address))


def within(*blocks):
    networks = map(ip_network, blocks)
    return st.one_of([st.integers(int(net[0]), int(net[-1])).map(IPv6Address) for net in networks])


def is_public(address):
    return scope_of(str(address)) is Scope.PUBLIC


def should_be_public(address):
    return not any(first <= address <= last for first, last in NOT_PUBLIC_V4)


def test_each_ipv4_range_starts_and_ends_where_it_should():
    assert [edge for edge in EDGES if is_public(edge) != should_be_public(edge)] == []


@given(ipv4)
def test_ipv4_is_public_outside_those_ranges_only(address):
    assert is_public(address) == should_be_public(address)


@given(ipv4, st.sampled_from(["::ffff:", "64:ff9b::"]))
def test_an_ipv4_address_keeps_its_scope_inside_ipv6(address, prefix):
    assert scope_of(f"{prefix}{address}") is scope_of(str(address))


@given(within("::/96", "64:ff9b:1::/48", "100::/8", "4000::/2", "8000::/1", "fc00::/7", "fe80::/9"))
def test_ipv6_is_not_public_outside_global_unicast(address):
    assert not is_public(address)


@given(within("2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20"))
def test_tunnels_and_documentation_are_not_public(address):
    assert not is_public(address)


@given(within("2001:200::/23", "2003::/16", "2400::/6", "2800::/5"))
def test_ordinary_ipv6_is_public(address):
    assert is_public(address)


@pytest.mark.parametrize(
    "address", ["0.0.0.0", "127.0.0.2", "::", "::1", "::127.0.0.1", "64:ff9b::7f00:1", "224.0.0.1", "ff02::1"]
)
def test_what_leads_to_this_machine_cannot_even_be_listed(address):
    assert scope_of(address) is Scope.FORBIDDEN


def test_a_resolver_may_answer_with_a_zone():
    assert scope_of("fe80::1%eth0") is Scope.PRIVATE


OWN_ADDRESSES = """
import fcntl, socket, struct, sys
from wt.egress.host_network import HostNetwork
from wt.sandbox.linux.network import bring_up_loopback
SIOCSIFADDR, SIOCSIFNETMASK = 0x8916, 0x891C
def own():
    print(*(HostNetwork().is_own(address) for address in ("127.0.0.1", *sys.argv[1:])))
bring_up_loopback()
own()
with socket.socket() as control:
    for call, value in ((SIOCSIFADDR, sys.argv[1]), (SIOCSIFNETMASK, "255.255.255.255")):
        request = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(value))
        fcntl.ioctl(control, call, request)
own()
"""


@pytest.mark.namespaces
def test_the_kernel_says_which_addresses_are_the_hosts_own(pytestconfig):
    command = ["unshare", "-rn", sys.executable, "-c", OWN_ADDRESSES, PUBLIC, "11.0.0.2", PUBLIC_V6]
    printed = subprocess.check_output(command, text=True, cwd=pytestconfig.rootpath)
    assert printed.splitlines() == ["True False False False", "True True False False"]
