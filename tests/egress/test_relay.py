"""Tunnels and port forwards: no byte lost, and nothing left open."""

import os
import random
import socket
import threading
import time
from contextlib import suppress

import pytest

from tests.egress.rig import read_all, read_head, read_until_gone, unused_port
from tests.sandbox.eggs import eventually
from wt.egress import relay

PAYLOAD = random.Random(1).randbytes(8 << 20)


@pytest.fixture(params=["tunnel", "tunnel with no pipe to spare", "local port"])
def ends(request, rig, monkeypatch):
    """Makes a connection through the gateway, and gives its client's and its server's end."""
    rig.start("allowed.test")
    if "pipe" in request.param:
        monkeypatch.setattr(relay, "_PIPES", threading.Semaphore(0))
    if request.param != "local port":
        return rig.tunnel
    listener, port = rig.server()
    inside = rig.forward(port)
    return lambda: (rig.send(b"", inside), rig.accept(listener))


def send_and_close(connection, data=PAYLOAD):
    connection.sendall(data)
    connection.close()


def fill(connection):
    """Send until every buffer on the way is full. Returns how much that was."""
    connection.settimeout(0.1)
    sent = 0
    with suppress(TimeoutError):
        while True:
            sent += connection.send(PAYLOAD)
    return sent


def test_a_server_sends_8_mib_and_closes_at_once(rig, ends):
    for _ in range(5):
        client, server = ends()
        rig.in_background(send_and_close, server)
        assert read_all(client) == PAYLOAD


def test_a_client_half_closes_and_waits(rig, ends):
    for _ in range(3):
        client, server = ends()
        rig.in_background(lambda server: send_and_close(server, read_all(server)), server)
        client.sendall(PAYLOAD)
        client.shutdown(socket.SHUT_WR)
        assert read_all(client) == PAYLOAD


def test_a_server_half_closes_and_still_receives(rig, ends):
    client, server = ends()
    server.shutdown(socket.SHUT_WR)
    assert read_all(client) == b""
    rig.in_background(send_and_close, client)
    assert read_all(server) == PAYLOAD


def test_a_stalled_direction_does_not_hold_up_the_other(rig, ends):
    client, server = ends()
    fill(server)
    rig.in_background(client.sendall, PAYLOAD)
    with server.makefile("rb") as received:
        server.settimeout(30)
        assert received.read(len(PAYLOAD)) == PAYLOAD


def test_urgent_data_is_not_taken_for_the_end(rig, ends):
    client, server = ends()

    def send():
        client.sendall(PAYLOAD)
        client.send(b"!", socket.MSG_OOB)
        send_and_close(client, b"after")

    rig.in_background(send)
    assert read_all(server) == PAYLOAD + b"after"


def test_a_reset_arrives_as_a_reset_after_the_bytes_before_it(ends):
    client, server = ends()
    client.sendall(b"?")
    assert server.recv(1) == b"?"
    relay.reset_on_close(server)
    send_and_close(server, b"partial")
    assert client.recv(100) == b"partial"
    with pytest.raises(ConnectionResetError):
        client.recv(100)


def test_a_client_that_is_still_uploading_gets_an_early_answer(ends):
    client, server = ends()
    fill(client)
    send_and_close(server, b"too large")
    client.settimeout(30)
    assert read_until_gone(client) == b"too large"


def test_a_client_that_goes_away_stops_the_download(ends):
    client, server = ends()
    client.close()
    with pytest.raises(ConnectionError):
        for _ in range(100):
            server.sendall(PAYLOAD)


def test_what_the_egg_sent_last_arrives_at_a_slow_server(rig, ends):
    client, server = ends()
    sent = fill(client)
    client.close()
    closing = rig.in_background(rig.gateway.close)
    closing.join(0.1)
    assert closing.is_alive()
    assert len(read_all(server)) == sent
    closing.join()
    assert rig.gateway.close() == []


def test_a_connection_that_was_not_yet_accepted_is_delivered(rig):
    rig.start()
    listener, port = rig.server()
    inside = socket.create_server(("127.0.0.1", 0))
    for _ in range(20):
        rig.send(b"last words", inside.getsockname()[1]).close()
    rig.gateway.serve_port(inside.detach(), port)
    rig.gateway.close()
    listener.settimeout(0)
    assert [read_all(rig.accept(listener)) for _ in range(20)] == [b"last words"] * 20


def test_a_server_that_never_reads_is_given_up_and_named(rig, monkeypatch):
    monkeypatch.setattr(relay, "FLUSH_SECONDS", 0.2)
    rig.start("allowed.test")
    client, server = rig.tunnel()
    fill(client)
    client.close()
    assert rig.gateway.close() == [
        f"allowed.test:{server.getsockname()[1]} did not take all that the command sent to it"
    ]
    with pytest.raises(ConnectionResetError):
        read_all(server)


@pytest.mark.parametrize("step", ["resolve", "dial"])
def test_the_end_of_the_egg_does_not_wait_for_a_tunnel_to_open(rig, step):
    waiting, released = threading.Event(), threading.Event()

    def hang(*_):
        waiting.set()
        released.wait(30)
        raise TimeoutError

    setattr(rig.network, step, hang)
    rig.start("allowed.test")
    rig.connect("allowed.test:443")
    assert waiting.wait(30)
    began = time.monotonic()
    rig.gateway.close()
    released.set()
    assert time.monotonic() - began < relay.FLUSH_SECONDS


def test_everything_is_closed_with_the_egg(rig):
    before = set(os.listdir("/proc/self/fd")), set(threading.enumerate())
    rig.start("allowed.test")
    (gone, busy), (lingering, quiet) = rig.tunnel(), rig.tunnel()
    fill(busy)
    gone.close()
    rig.gateway.close()
    assert read_all(lingering) == read_all(quiet) == b""
    with pytest.raises(ConnectionRefusedError):
        rig.connect("allowed.test:443")
    rig.close()
    assert len(os.listdir("/proc/self/fd")) <= len(before[0])
    eventually(lambda: set(threading.enumerate()) <= before[1])


def test_256_connections_at_once_and_no_more(rig, many_descriptors):
    rig.start("allowed.test")
    listener, port = rig.server()
    inside = rig.forward(port)
    pairs = [rig.tunnel() for _ in range(255)] + [(rig.send(b"", inside), rig.accept(listener))]
    assert read_head(rig.send(b"")).startswith("HTTP/1.1 503 ")
    with pytest.raises(ConnectionResetError):
        rig.send(b"", inside).recv(1)
    for client, server in pairs:
        send_and_close(client, b"alive")
        assert read_all(server) == b"alive"
        server.close()
    eventually(lambda: read_head(rig.connect(f"allowed.test:{port}")).startswith("HTTP/1.1 200 "))
    assert "256 connections at once" in rig.gateway.close()[0]


def test_a_local_port_with_no_service_is_reset_and_explained(rig):
    rig.start()
    port = unused_port(rig)
    with pytest.raises(ConnectionResetError):
        rig.send(b"", rig.forward(port)).recv(1)
    assert rig.gateway.close() == [f"cannot forward port {port} to the host: Connection refused"]


def test_a_listener_may_be_a_unix_socket(rig, workspace):
    rig.start()
    listener, port = rig.server()
    inside, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    inside.bind("port")
    inside.listen()
    rig.gateway.serve_port(inside.detach(), port)
    client.connect("port")
    rig.in_background(send_and_close, client)
    assert read_all(rig.accept(listener)) == PAYLOAD
