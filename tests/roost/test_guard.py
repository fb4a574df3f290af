import contextlib
import socket
from urllib.parse import urlsplit

import aiohttp
import pytest

from tests.roost.portals import asynchronous
from wt.roost import addresses, assets, connections, guard

OURS = "localhost:8443"


def objection(**headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return guard.objection("https", {"Host": OURS, **named}, addresses.loopback_host)


@pytest.mark.parametrize("host", ["localhost", "LocalHost:1", "127.0.0.1:8080", "127.9.9.9", "[::1]:8443"])
def test_loopback_hosts_are_accepted(host):
    assert objection(Host=host) is None


@pytest.mark.parametrize(
    "host",
    [
        *("", "example.com:8443", "localhost.example.com", "127.0.0.1.example.com", "app.localhost"),
        *("localhost@example.com", "example.com@localhost", "localhost:8443, example.com", "localhost:x"),
        *(
            "0.0.0.0:8443",
            "[::]",
            "192.0.2.1",
            "[::ffff:127.0.0.1]",
            "::1",
            "[127.0.0.1]",
            "127.1",
            "2130706433",
        ),
        *("localhost\n", "localhost:99999", "[::1%lo]"),
    ],
)
def test_every_other_host_is_refused(host):
    assert "host name" in objection(Host=host)


@pytest.mark.parametrize(
    "origin",
    [
        *("null", "", "https://example.com", "https://localhost", "https://localhost:8444"),
        *("http://localhost:8443", "https://127.0.0.1:8443", "https://localhost:8443.example.com"),
    ],
)
def test_only_the_exact_origin_is_accepted(origin):
    assert objection(Origin=f"https://{OURS}", Sec_Fetch_Site="same-origin") is None
    assert "another origin" in objection(Origin=origin, Sec_Fetch_Site="same-origin")


@pytest.mark.parametrize("site", ["cross-site", "same-site", "", "new-kind"])
def test_fetch_metadata_alone_is_enough_to_refuse(site):
    assert objection(Sec_Fetch_Site="none") is None
    assert "another site" in objection(Sec_Fetch_Site=site)


@pytest.mark.parametrize(
    "headers",
    [{"Host": "rebound.example"}, {"Origin": "http://localhost:1"}, {"Sec-Fetch-Site": "cross-site"}],
    ids=str,
)
@asynchronous
async def test_a_good_credential_does_not_excuse_a_foreign_request(served, sockets, headers):
    token, link = served.sign_in(), served.link()
    await sockets.wing()
    for method, path in (
        ("GET", "/"),
        ("GET", "/api/wings"),
        ("DELETE", "/api/session"),
        ("OPTIONS", "/api/wings"),
    ):
        answer = served.request(method, path, token=token, headers=headers)
        assert answer.status == 403
        assert "Access-Control-Allow-Origin" not in answer.headers
    assert served.redeem(link, headers=headers).status == 403
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await sockets.browser(token, origin=None, headers=headers)
    assert served.redeem(link).status == 200
    assert (await sockets.browser(token)).protocol == "wt.v1"


def test_every_answer_has_the_headers_and_none_sets_a_cookie(served):
    answers = [served.redeem(served.link()), served.request("GET", "/", headers={"Host": "example.com"})]
    answers += [served.request("GET", path) for path in ("/", "/api/wings", "/static/none.js", "/none")]
    for answer in answers:
        policy = answer.headers["Content-Security-Policy"]
        assert "default-src 'none'; script-src 'self';" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert answer.headers["Referrer-Policy"] == "no-referrer"
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
        assert answer.headers["Cache-Control"] == "no-store"
        assert "Set-Cookie" not in answer.headers


def test_only_the_pages_files_are_served(served, tmp_path, monkeypatch):
    static = tmp_path / "static"
    (static / "vendor").mkdir(parents=True)
    for name in ("index.html", "vendor/a.js", ".hidden.js", "notes.py", "../outside.js"):
        (static / name).write_text(name)
    monkeypatch.setattr(assets, "DIRECTORY", static)
    assert served.request("GET", "/").body == b"index.html"
    assert served.request("GET", "/static/vendor/a.js").headers.get_content_type() == "text/javascript"
    outside = ("../outside.js", "%2e%2e/outside.js", "vendor/..%2f..%2foutside.js", f"{tmp_path}/outside.js")
    for name in (*outside, ".hidden.js", "notes.py", "vendor", "a%00.js", "a" * 300 + ".js"):
        assert served.request("GET", f"/static/{name}").status == 404

    assert "without npm" in assets.what_is_missing()
    (static / "vendor/xterm.js").touch()
    assert assets.what_is_missing() is None


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"[]", 400),
        (b"\xff", 400),
        (b"[" * 50_000, 400),
        (b" " * 70_000, 413),
        (b'{"code": {}}', 401),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_body_is_refused(served, body, status):
    assert served.request("POST", "/api/session", body).status == status


def dial(served):
    return socket.create_connection(("127.0.0.1", urlsplit(served.url).port), 60)


def was_cut(connection):
    with contextlib.suppress(ConnectionError):
        return connection.recv(1) == b""
    return True


def test_garbage_is_refused_without_a_word_in_the_log(served, caplog):
    with dial(served) as connection:
        connection.sendall(b"\x16\x03\x01 not http\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    assert caplog.records == []


@asynchronous
async def test_strangers_connections_are_bounded_and_displace_no_wing(served, sockets, monkeypatch):
    wing = await sockets.wing()
    monkeypatch.setattr(connections, "MOST_STRANGERS", 4)
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(dial(served)) for _ in range(6)]
        assert was_cut(silent[0])
        assert await sockets.introduced(wing)
        monkeypatch.setattr(connections, "STRANGER_SECONDS", 0.01)
        assert was_cut(stack.enter_context(dial(served)))
