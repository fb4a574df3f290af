import random
import re
import time
from contextlib import suppress

import pytest

from tests.egress.rig import read_all, read_head
from wt._hostnames import canonical
from wt.egress import plain_http, request
from wt.egress.request import HttpError, parse

POST = b"POST http://a.test/ HTTP/1.1\r\n"


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (b"CONNECT A.test.:443 HTTP/1.0", ("a.test", 443, "")),
        (b"CONNECT [2A00:0::1]:22 HTTP/1.1\nHost: other.test", ("2a00::1", 22, "")),
        (b"GET HTTP://a.test HTTP/1.1", ("a.test", 80, "/")),
        (b"GET http://a.test:81?q=@b.test HTTP/1.1", ("a.test", 81, "/?q=@b.test")),
        (b"GET http://a.test#@b.test/ HTTP/1.1", ("a.test", 80, "/")),
    ],
)
def test_the_target_alone_names_the_host(head, expected):
    parsed = parse(head)
    assert (parsed.host, parsed.port, parsed.path) == expected


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"", 400),
        (b"\x16\x03\x01\x02\x00", 400),
        (b"PRI * HTTP/2.0", 400),
        (b"CONNECT a.test HTTP/1.1", 400),
        (b"CONNECT a.test:0 HTTP/1.1", 400),
        (b"CONNECT a.test:65536 HTTP/1.1", 400),
        (b"CONNECT :80 HTTP/1.1", 400),
        (b"CONNECT evil.test\0.a.test:443 HTTP/1.1", 400),
        (b"CONNECT \x1b[2J.test:443 HTTP/1.1", 400),
        (b"CONNECT b\xc3\xbccher.test:443 HTTP/1.1", 400),
        (b"GET http://a.test@evil.test/ HTTP/1.1", 400),
        (b"GET http://evil.test\\.a.test/ HTTP/1.1", 400),
        (b"GET / HTTP/1.1\r\nHost: a.test", 405),
        (b"GET https://a.test/ HTTP/1.1", 405),
        (b"TRACE http://a.test/ HTTP/1.1", 405),
        (POST + b"Content-Length: 1\r\nTransfer-Encoding: chunked", 400),
        (POST + b"Content-Length: 1\r\nContent-Length: 2", 400),
        (POST + b"Content-Length: +1", 400),
        (POST + b"Content-Length : 1", 400),
        (POST + b"Transfer-Encoding: gzip, chunked", 400),
        (POST + b"A: b\r\n Transfer-Encoding: chunked", 400),
        (POST + b"A: b\rTransfer-Encoding: chunked", 400),
        (b"POST http://a.test/ HTTP/1.0\r\nTransfer-Encoding: chunked", 400),
    ],
)
def test_what_is_malformed_or_ambiguous_is_refused(head, status):
    with pytest.raises(HttpError) as refusal:
        parse(head)
    assert refusal.value.status == status


SEEDS = [
    b"CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443",
    b"CONNECT [2a00::1]:22 HTTP/1.0",
    b"GET http://11.0.0.1:8080/a?b#c HTTP/1.1\r\nHost: b.test\r\nConnection: keep-alive, x\r\nX: y",
    POST + b"Content-Length: 12\r\nExpect: 100-continue",
    POST + b"Transfer-Encoding: chunked\r\nProxy-Authorization: Basic eA==",
]
SPLINTERS = [*(bytes([byte]) for byte in b"\r\n\0\t :@[]%/\\.#?,0-\x1b\x7f\x85\xa0\xb2\xff"), b"\r\n", b"0x"]
SPLINTERS += [b"\r\nContent-Length: 3", b"\r\nHost: c.test", b"\r\nConnection: content-length", b"9" * 5000]


def mutated(generator):
    head = bytearray(generator.choice(SEEDS))
    for _ in range(generator.randint(1, 3)):
        start = generator.randint(0, len(head))
        piece = generator.choice([b"", generator.randbytes(1), *generator.sample(SPLINTERS, 3)])
        head[start : start + generator.choice([0, 0, 1, 4])] = piece
    return bytes(head)


def test_fuzzed_requests_are_refused_or_mean_the_same_to_the_next_parser():
    generator = random.Random(1)
    accepted = refused = 0
    for _ in range(20_000):
        try:
            parsed = parse(mutated(generator))
        except HttpError as error:
            assert re.fullmatch(rb"HTTP/1\.1 4\d\d [ -~\r\n]*", error.reply())
            refused += 1
            continue
        accepted += 1
        assert parsed.host == canonical(parsed.host) and 0 < parsed.port < 65536
        if parsed.method != "CONNECT":
            sent = plain_http.request_head(parsed, ())
            assert re.fullmatch(rb"(?:[\t -~\x80-\xff]+\r\n)+\r\n", sent)
            assert sent.lower().count(b"\r\nhost:") == 1
            assert parse(sent[:-4]).replace(fields=()) == parsed.replace(fields=())
    assert min(accepted, refused) > 1000


def test_headers_may_fill_the_limit_but_not_pass_it(rig):
    rig.start()
    start = "CONNECT a.test:443 HTTP/1.1\r\nX: "
    for extra, status in ((0, 403), (1, 431)):
        client = rig.send(start.ljust(16 * 1024 - 4 + extra, "x") + "\r\n\r\n")
        assert read_head(client).startswith(f"HTTP/1.1 {status} ")


def test_a_trickle_does_not_extend_the_time_for_headers(rig, monkeypatch):
    monkeypatch.setattr(request, "HEAD_SECONDS", 0.2)
    rig.start()
    client = rig.send("CONNECT a.test:443 HTTP/1.1\r\nX: ")

    def trickle():
        with suppress(OSError):
            while client.send(b"x"):
                time.sleep(0.02)

    rig.in_background(trickle)
    assert read_all(client).startswith(b"HTTP/1.1 408 ")
