"""A gateway on loopback, with a made-up network behind it. No packet goes anywhere else."""

import socket
import threading
from contextlib import ExitStack, suppress

from wt.egress.gateway import Gateway
from wt.egress.host_network import HostNetwork

# Public by the address table. They are only ever compared: FakeNetwork dials loopback in their place.
PUBLIC = "11.0.0.1"
OTHER_PUBLIC = "11.0.0.2"
PUBLIC_V6 = "2a00::1"
PATIENCE = 30


class FakeNetwork(HostNetwork):
    def __init__(self):
        self.answers = {}
        self.own = set()
        self.resolved = []
        self.dialled = []

    def resolve(self, name):
        self.resolved.append(name)
        if answers := self.answers.get(name, [PUBLIC]):
            return answers
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    def is_own(self, address):
        return address in self.own

    def dial(self, address, port, timeout):
        self.dialled.append((address, port))
        return super().dial("127.0.0.1", port, timeout)


class Rig(ExitStack):
    def __init__(self, state):
        super().__init__()
        self.network = FakeNetwork()
        self.record = state / "runs" / "0123abcd.jsonl"

    def start(self, *domains, **options):
        defaults = {
            "private_literals": (),
            "observe": False,
            "ceiling": None,
            "local_ports": (),
            "environ": {},
        }
        self.gateway = Gateway(
            domains,
            **defaults | options,
            record_path=str(self.record),
            policy_file="/project/egg.yaml",
            network=self.network,
        )
        self.callback(self.gateway.close)
        listener = listen()
        self.proxy_port = listener.getsockname()[1]
        self.gateway.serve_proxy(listener.detach())

    def forward(self, port):
        """The port that stands for `port` inside the egg."""
        listener = listen()
        inside = listener.getsockname()[1]
        self.gateway.serve_port(listener.detach(), port)
        return inside

    def server(self):
        """A listener for the test to accept from, and its port."""
        listener = self.enter_context(listen())
        listener.settimeout(PATIENCE)
        return listener, listener.getsockname()[1]

    def accept(self, listener):
        connection = self.enter_context(listener.accept()[0])
        connection.settimeout(PATIENCE)
        return connection

    def send(self, data, port=None):
        client = self.enter_context(
            socket.create_connection(("127.0.0.1", port or self.proxy_port), PATIENCE)
        )
        client.sendall(data.encode("latin-1") if isinstance(data, str) else data)
        return client

    def connect(self, target):
        return self.send(f"CONNECT {target} HTTP/1.1\r\n\r\n")

    def reply_to(self, target):
        """The whole of a refusal."""
        with self.connect(target) as client:
            return read_all(client).decode()

    def tunnel(self, host="allowed.test"):
        """Both ends of an open tunnel."""
        listener, port = self.server()
        client = self.connect(f"{host}:{port}")
        assert read_head(client).startswith("HTTP/1.1 200 ")
        with listener:
            return client, self.accept(listener)

    def in_background(self, function, *arguments):
        thread = threading.Thread(target=function, args=arguments, daemon=True)
        thread.start()
        return thread


def listen():
    return socket.create_server(("127.0.0.1", 0), backlog=512)


def unused_port(rig):
    """Bound, so that nothing else can take it, but not listening."""
    holder = rig.enter_context(socket.socket())
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def read_head(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head.decode("latin-1")


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))


def read_until_gone(connection):
    received = bytearray()
    with suppress(ConnectionResetError):
        while data := connection.recv(1 << 20):
            received += data
    return bytes(received)
