"""Real tools in real eggs, and servers on loopback that they reach under names that look public."""

import os
import shutil
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.sandbox import eggs

# Runs in the launcher: every name gets a public address, and every dial goes to loopback instead.
FAKE_NETWORK = """
from wt.egress.host_network import HostNetwork
dial = HostNetwork.dial
HostNetwork.resolve = lambda self, name: ["11.0.0.1"]
HostNetwork.is_own = lambda self, address: False
HostNetwork.dial = lambda self, address, port, timeout: dial(self, "127.0.0.1", port, timeout)
"""
HOST = "allowed.test"
ALLOW = f"network: [{HOST}]\n"
WITH_CERTIFICATE = ALLOW + "fs: [ro:~/cert.pem]\n"
GIT_IDENTITY = "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n"


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def plain_environment(**extra):
    """Without the proxy and the package settings of whoever runs the tests."""
    return {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"], "LANG": "C.UTF-8", **extra}


def in_egg(script, policy=ALLOW, **variables):
    return eggs.sh(script, policy=policy, patch=FAKE_NETWORK, env=plain_environment(**variables))


def output(script, policy=ALLOW, **variables):
    result = in_egg("set -e\n" + script, policy, **variables)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def on_host(script, cwd=None, **variables):
    return subprocess.check_output(
        ["sh", "-ec", script], cwd=cwd, env=plain_environment(**variables), text=True
    )


@contextmanager
def serving(server):
    """Gives the server's port."""
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with server:
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def tcp_server(handle):
    """`handle` gets each connection."""
    return serving(
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), lambda connection, *_: handle(connection))
    )


def web_server(root, tls_directory=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Site, directory=root))
    if tls_directory:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tls_directory / "cert.pem", tls_directory / "key.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    return serving(server)


class _Site(SimpleHTTPRequestHandler):
    """Files, and git's smart protocol for the repositories among them. Connections are kept alive."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if ".git/" in self.path:
            self.do_POST()
        else:
            super().do_GET()

    def do_POST(self):
        path, _, query = self.path.partition("?")
        variables = plain_environment(
            GIT_PROJECT_ROOT=str(Path(self.directory)),
            GIT_HTTP_EXPORT_ALL="1",
            REMOTE_USER="test",
            REQUEST_METHOD=self.command,
            PATH_INFO=path,
            QUERY_STRING=query,
            CONTENT_TYPE=self.headers.get("Content-Type", ""),
        )
        reply = subprocess.check_output(["git", "http-backend"], input=self._body(), env=variables)
        head, body = reply.split(b"\r\n\r\n", 1)
        self.wfile.write(b"HTTP/1.1 200 OK\r\n%b\r\nContent-Length: %d\r\n\r\n%b" % (head, len(body), body))

    def _body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def end_headers(self):
        # As a registry does for a file that never changes.
        if self.path.endswith(".whl"):
            self.send_header("Cache-Control", "max-age=3600")
        super().end_headers()

    def log_message(self, *_):
        pass
