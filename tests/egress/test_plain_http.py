import random
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.egress.rig import read_all, read_head, read_until_gone
from wt.egress import plain_http
from wt.egress.relay import FilterError
from wt.egress.request import parse

SECOND = "GET http://other.test/secret HTTP/1.1\r\nHost: other.test\r\n\r\n"
CHUNKED = parse(b"POST http://a.test/ HTTP/1.1\r\nTransfer-Encoding: chunked")


@pytest.fixture
def exchange(rig):
    rig.start("allowed.test")
    listener, port = rig.server()

    def send(method, rest):
        client = rig.send(f"{method} http://allowed.test:{port}/path?q HTTP/1.1\r\n{rest}")
        return client, rig.accept(listener)

    send.host = f"allowed.test:{port}"
    return send


def test_the_server_sees_the_checked_host_and_none_of_the_proxys_headers(exchange):
    fields = "Host: other.test\r\nProxy-Authorization: x\r\nConnection: A\r\nA: 1\r\nUpgrade: h2c\r\nB: 2\r\n"
    _, server = exchange("GET", fields + "\r\n")
    assert read_head(server) == (
        f"GET /path?q HTTP/1.1\r\nHost: {exchange.host}\r\nB: 2\r\nConnection: close\r\n\r\n"
    )


@pytest.mark.parametrize(
    ("rest", "body"),
    [
        ("\r\n", b""),
        ("Content-Length: 2\r\n\r\nhi", b"hi"),
        ("Connection: Content-Length\r\nContent-Length: 2\r\n\r\nhi", b"hi"),
        ("Transfer-Encoding: chunked\r\n\r\n2;x=y\r\nhi\r\n0\r\nT: 1\r\n\r\n", b"2\r\nhi\r\n0\r\n\r\n"),
    ],
)
def test_a_second_request_never_reaches_a_server_that_keeps_the_connection(exchange, rest, body):
    client, server = exchange("POST", rest + SECOND)
    assert ("Content-Length: 2" in read_head(server)) == (body == b"hi")
    server.sendall(b"HTTP/1.1 204 OK\r\nConnection: keep-alive\r\nKeep-Alive: timeout=5\r\n\r\n")
    assert read_head(client) == "HTTP/1.1 204 OK\r\nConnection: close\r\n\r\n"
    client.sendall(SECOND.encode() * 5000)
    client.shutdown(socket.SHUT_WR)
    assert read_all(server) == body


def test_large_bodies_pass_after_100_continue(rig, exchange):
    body = random.Random(1).randbytes(4 << 20)
    client, server = exchange("PUT", f"Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n")
    read_head(server)
    server.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
    assert read_head(client) == "HTTP/1.1 100 Continue\r\n\r\n"
    rig.in_background(client.sendall, body)
    with server.makefile("rb") as received:
        assert received.read(len(body)) == body
    rig.in_background(lambda: (server.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + body), server.close()))
    assert read_all(client) == b"HTTP/1.0 200 OK\r\nConnection: close\r\n\r\n" + body


def test_a_refused_upload_can_finish_and_read_why(rig):
    rig.start("allowed.test")
    client = rig.send(b"POST http://other.test/ HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n" + bytes(1000000))
    assert read_all(client).startswith(b"HTTP/1.1 403 wt: refused other.test:80")
    assert rig.network.resolved == []


@pytest.mark.parametrize(
    "reply", [b"SSH-2.0-x\r\n\r\n", b"HTTP/1.1 200 OK\r\nX: ".ljust(300_000, b"x")], ids=len
)
def test_a_reply_that_is_not_http_gives_502(rig, exchange, reply):
    client, server = exchange("GET", "\r\n")
    rig.in_background(server.sendall, reply)
    assert read_all(client).startswith(b"HTTP/1.1 502 ")


def test_a_malformed_chunk_cuts_the_request_off(exchange):
    client, server = exchange("POST", "Transfer-Encoding: chunked\r\n\r\n")
    read_head(server)
    client.sendall(b"2\r\nhi" + SECOND.encode())
    assert b"other.test" not in read_until_gone(server)


@pytest.mark.parametrize(
    "body",
    [b"-1\r\n", b"0x2\r\n", b" 2\r\n", b"\r\n", b"2\nhi\r\n", b"2;\n\r\n", b"1\r\nab\r\n", b"1" * 5000],
    ids=lambda body: repr(body[:12]),
)
def test_chunks_that_parsers_disagree_on_are_refused(body):
    with pytest.raises(FilterError):
        plain_http.request_body(CHUNKED).feed(body)


@given(st.lists(st.binary(min_size=1, max_size=40)), st.integers(1, 50), st.binary())
def test_a_chunked_body_survives_any_split_and_nothing_follows_it(chunks, step, after):
    wire = b"".join(b"%X;e\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks) + b"0\r\n\r\n" + after
    body = plain_http.request_body(CHUNKED)
    sent = b"".join(body.feed(wire[start : start + step]) for start in range(0, len(wire), step))
    decoded = b""
    while sent != b"0\r\n\r\n":
        line, sent = sent.split(b"\r\n", 1)
        size = int(line, 16)
        assert size and sent[size : size + 2] == b"\r\n"
        decoded, sent = decoded + sent[:size], sent[size + 2 :]
    assert decoded == b"".join(chunks)
