"""The proxy and local ports, from inside a real egg."""

import hashlib
import queue
import random
import shlex
import time

import pytest

from tests.daily.world import HOST, WITH_CERTIFICATE, in_egg, needs, output, tcp_server, web_server
from tests.egress.rig import read_all, read_head
from wt import cli

pytestmark = [pytest.mark.namespaces, pytest.mark.usefixtures("workspace"), needs("curl")]

PAYLOAD = random.Random(1).randbytes(8 << 20)
DIGEST = hashlib.sha256(PAYLOAD).hexdigest()
DIAL = f"""
import hashlib, http.client, random, socket, sys
def dial(port):
    if sys.argv[1] == "local port":
        return socket.create_connection(("localhost", port))
    proxy = http.client.HTTPConnection("127.0.0.1", 61080)
    proxy.set_tunnel("{HOST}", port)
    proxy.connect()
    return proxy.sock
def read_all(connection):
    return connection.makefile("rb").read()
payload = random.Random(1).randbytes(8 << 20)
"""


@pytest.fixture(params=["tunnel", "local port"])
def python(request):
    def run(port, script):
        command = shlex.join(["/usr/bin/python3", "-c", DIAL + script, request.param])
        return output(command, f"network: {{domains: [{HOST}], local_ports: [{port}]}}")

    return run


def test_curl_fetches_over_http_and_https(http, https):
    script = f"curl -fsS --cacert ~/cert.pem {http}/hello {https}/hello"
    assert output(script, WITH_CERTIFICATE) == "hello\nhello\n"


def test_curl_cannot_reuse_a_connection_for_another_host(http):
    other = http.replace(HOST, "other.test")
    script = f"curl -s -w '%{{http_code}} ' -o a {http}/hello -o b {other}/hello -o c {http}/hello"
    assert output(script) == "200 403 200 "


def test_a_refusal_leads_to_a_policy_that_works(http, capsys):
    script = f"curl -fsS --proxytunnel {http}/hello"
    refused = in_egg(script, "network: none")
    assert refused.returncode != 0
    assert f'policy.yaml: network: {{domains: ["{HOST}"]}}' in refused.stderr
    assert cli.main(["egg", "suggest"]) == 0
    assert output(script, capsys.readouterr().out) == "hello\n"


def test_a_declared_local_port_reaches_the_host_and_no_other_does(site):
    with web_server(site) as declared, web_server(site) as other:
        script = f"""
            for port in {declared} {other}; do
                for exempt in "$NO_PROXY" ""; do
                    curl -s --noproxy "$exempt" -o body -w '%{{http_code}} ' localhost:$port/hello || true
                done
            done"""
        policy = f'network: {{domains: ["*", localhost], local_ports: [{declared}]}}'
        assert output(script, policy) == "200 200 000 403 "


def test_a_server_sends_8_mib_and_closes_at_once_after_a_half_close(python):
    with tcp_server(lambda connection: connection.sendall(read_all(connection))) as port:
        script = f"""
for _ in range(5):
    connection = dial({port})
    connection.sendall(payload)
    connection.shutdown(socket.SHUT_WR)
    print(hashlib.sha256(read_all(connection)).hexdigest())"""
        assert python(port, script).split() == [DIGEST] * 5


@pytest.mark.parametrize("size", [10, len(PAYLOAD)])
def test_bytes_sent_just_before_the_exit_arrive(python, size):
    received = queue.Queue()

    def read_slowly(connection):
        pieces = []
        while piece := connection.recv(1 << 17):
            pieces.append(piece)
            time.sleep(0.005)
        received.put(hashlib.sha256(b"".join(pieces)).digest())

    with tcp_server(read_slowly) as port:
        python(
            port, f"import os\nconnection = dial({port})\nconnection.sendall(payload[:{size}])\nos._exit(0)"
        )
        assert received.get(timeout=30) == hashlib.sha256(PAYLOAD[:size]).digest()


def test_the_hosts_proxy_is_used_and_its_password_stays_outside():
    heads = []

    def answer(connection):
        heads.append(read_head(connection))
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\nfrom upstream\n")

    with tcp_server(answer) as port:
        names = ["http_proxy", "HTTPS_PROXY", "ALL_PROXY", "ftp_proxy", "npm_config_proxy"]
        variables = dict.fromkeys(names, f"http://user:$hunter2@127.0.0.1:{port}")
        script = f"curl -fsS http://{HOST}/; cat /proc/[0-9]*/environ 2>&1 || true"
        printed = output(script, f'network: [{HOST}]\nenv: "*"', **variables)
    assert printed.startswith("from upstream\n") and "ftp_proxy=" in printed
    assert "$hunter2" not in printed
    assert "Proxy-Authorization: Basic " in heads[0]


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "0.0.0.0"])
def test_a_server_inside_the_egg_is_reached_without_the_proxy(host):
    script = f"""
import socket, urllib.request
with socket.create_server(("127.0.0.1", 8000)) as server:
    try:
        urllib.request.urlopen("http://{host}:8000/inside", timeout=0.2)
    except TimeoutError:
        print(server.accept()[0].recv(11).decode())"""
    assert output(shlex.join(["/usr/bin/python3", "-c", script])) == "GET /inside\n"
