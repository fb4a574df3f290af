import base64

import pytest

from tests.egress.rig import read_all, read_head, unused_port
from wt.egress import client as egg_client
from wt.egress.request import Request
from wt.egress.upstream import upstream_for

TOKEN = base64.b64encode(b"user:p@ss word").decode()


@pytest.fixture
def upstream(rig):
    listener, port = rig.server()
    url = f"http://user:p%40ss%20word@127.0.0.1:{port}/"
    _, listener_port = rig.local = rig.server()
    environ = {"HTTPS_PROXY": url, "http_proxy": url, "NO_PROXY": "direct.test"}
    rig.start("*.test", environ=environ, local_ports=[listener_port])
    return listener


@pytest.mark.parametrize("resolves", [True, False])
def test_a_tunnel_goes_through_the_hosts_proxy_by_name(rig, upstream, resolves):
    if not resolves:
        rig.network.answers["a.test"] = []
    client = rig.send("CONNECT a.test:22 HTTP/1.1\r\nProxy-Authorization: mine\r\n\r\nearly")
    proxy = rig.accept(upstream)
    assert read_head(proxy) == (
        f"CONNECT a.test:22 HTTP/1.1\r\nHost: a.test:22\r\nProxy-Authorization: Basic {TOKEN}\r\n\r\n"
    )
    proxy.sendall(b"HTTP/1.0 200 OK\r\nVia: secret\r\n\r\ngreeting")
    assert proxy.recv(100) == b"early"
    proxy.close()
    assert read_all(client) == b"HTTP/1.1 200 Connection established\r\n\r\ngreeting"


def test_the_rules_apply_before_the_hosts_proxy_hears_anything(rig, upstream):
    rig.network.answers["rebind.test"] = ["10.0.0.1"]
    for host in ("unlisted.example", "rebind.test", "10.0.0.1", "localhost"):
        assert rig.reply_to(f"{host}:443").startswith("HTTP/1.1 403 ")
    assert rig.network.dialled == []


def test_no_proxy_and_local_ports_go_directly(rig, upstream):
    rig.tunnel("www.direct.test")
    assert read_head(rig.connect(f"localhost:{rig.local[1]}")).startswith("HTTP/1.1 200 ")
    assert upstream.getsockname()[1] not in [port for _, port in rig.network.dialled]


def test_a_plain_request_keeps_its_url_and_a_servers_error_passes(rig, upstream):
    client = rig.send("GET http://a.test/x HTTP/1.1\r\n\r\n")
    with rig.accept(upstream) as proxy:
        assert read_head(proxy).startswith(
            f"GET http://a.test/x HTTP/1.1\r\nHost: a.test\r\nProxy-Authorization: Basic {TOKEN}\r\n"
        )
        proxy.sendall(b"HTTP/1.1 404 Not Found\r\n\r\nno x")
    assert read_all(client) == b"HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\nno x"


@pytest.mark.parametrize("line", ["CONNECT a.test:443", "GET http://a.test/"])
@pytest.mark.parametrize("answer", ["407 Who", "503 Down\r\nX-Squid-Error: ERR_CONNECT_FAIL 111"])
def test_an_error_page_that_quotes_the_credentials_stays_outside(rig, upstream, line, answer):
    client = rig.send(f"{line} HTTP/1.1\r\n\r\n")
    with rig.accept(upstream) as proxy:
        proxy.sendall(f"HTTP/1.1 {answer}\r\n\r\n{read_head(proxy)}".encode())
    reply = read_all(client).decode()
    assert reply.startswith("HTTP/1.1 502 ") and f"answered {answer[:3]}" in reply
    assert TOKEN not in reply


@pytest.mark.parametrize(
    "url",
    [
        "socks5://user:hunter2@127.0.0.1:{}",
        "https://user:hunter2@127.0.0.1:{}",
        "http://user:1/hunter2@127.0.0.1:{}",
        "http://user:hunter2",
        "http://user:hunter2@127.0.0.1:{}",
    ],
)
def test_an_unusable_proxy_is_named_and_never_bypassed(rig, url):
    port = unused_port(rig)
    rig.start("a.test", environ={"https_proxy": url.format(port)})
    reply = rig.reply_to("a.test:443")
    (told,) = rig.gateway.close()
    assert reply.startswith("HTTP/1.1 502 ") and "the host's https_proxy" in told
    assert "hunter2" not in reply + told + rig.record.read_text()
    assert set(rig.network.dialled) <= {("127.0.0.1", port)}


@pytest.mark.parametrize(
    ("environ", "method", "expected"),
    [
        ({"https_proxy": "a:1", "HTTPS_PROXY": "b:2"}, "CONNECT", ("a", 1)),
        ({"https_proxy": "", "HTTPS_PROXY": " http://b "}, "CONNECT", ("b", 80)),
        ({"http_proxy": "a:1", "ALL_PROXY": "http://[::1]:2"}, "CONNECT", ("::1", 2)),
        ({"HTTP_PROXY": "a:1", "ALL_PROXY": "b:2"}, "GET", ("a", 1)),
        ({"https_proxy": "a:1"}, "GET", None),
    ],
)
def test_which_variable_applies(environ, method, expected):
    chosen = upstream_for(Request(method, "a.test", 443), environ)
    assert (chosen and (chosen.host, chosen.port)) == expected


@pytest.mark.parametrize(
    ("host", "exempting", "not_exempting"),
    [
        ("a.b.test", ["*", "b.test", ".b.test", "*.b.test", "x, A.B.TEST:443"], [".", "a.b.test:80", "est"]),
        ("10.1.2.3", ["10.1.2.3", "10.0.0.0/8", "10.1.2.3:443"], ["2.3", "10.2.0.0/16", "fd00::/8"]),
        ("fd00::1", ["fd00::1", "[fd00::1]:443", "fd00::/8"], ["::1", "10.0.0.0/8"]),
    ],
)
def test_no_proxy_forms(host, exempting, not_exempting):
    def direct(entry):
        return upstream_for(Request("CONNECT", host, 443), {"https_proxy": "p:1", "no_proxy": entry}) is None

    assert list(filter(direct, exempting + not_exempting)) == exempting


def test_every_variable_that_could_name_the_hosts_proxy_is_replaced():
    names = ["HTTPS_PROXY", "all_proxy", "FTP_PROXY", "npm_config_https_proxy", "PIP_PROXY"]
    inside = egg_client.environment(61080, dict.fromkeys([*names, "GOPROXY"], "http://user:pw@proxy.test"))
    assert {inside[name] for name in names} == {"http://127.0.0.1:61080"}
    assert "GOPROXY" not in inside
