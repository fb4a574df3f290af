"""Four verifiers meet real servers. Each refusal has a control: the same leaf under a root with no limits."""

import json
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import pytest
from cryptography import x509

from tests.tls.support import LOCAL_NAMES, certutil, chromium, forge, needs, new_database, plant
from wt.tls import authority, certificates, nss
from wt.tls.store import LEAF, LEAF_KEY, ROOT, ROOT_KEY, Store

# The name that the client asks for, and the names in the leaf. Every connection goes to 127.0.0.1.
FORGERIES = {
    "another site": ("bank.test", [x509.DNSName("bank.test")]),
    "a lookalike": ("notlocalhost", [x509.DNSName("notlocalhost")]),
    "localhost and another site": ("localhost", [*LOCAL_NAMES, x509.DNSName("bank.test")]),
    "a LAN address": ("localhost", [*LOCAL_NAMES, x509.IPAddress(ip_address("192.168.1.5"))]),
    "an email address": ("localhost", [*LOCAL_NAMES, x509.RFC822Name("ceo@bank.test")]),
    "the permitted email host": ("localhost", [*LOCAL_NAMES, x509.RFC822Name("ceo@invalid")]),
    "a URI": ("localhost", [*LOCAL_NAMES, x509.UniformResourceIdentifier("spiffe://bank.test/x")]),
    "the permitted URI host": (
        "localhost",
        [*LOCAL_NAMES, x509.UniformResourceIdentifier("https://invalid/")],
    ),
}
OWN_NAMES = ["localhost", "127.0.0.1", "app.localhost"]


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "7")
        self.end_headers()
        self.wfile.write(b"greeted")

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def finish_request(self, request, address):
        try:
            with self.context.wrap_socket(request, server_side=True) as secured:
                Greeter(secured, address, self)
        except OSError:
            pass  # A refusal ends the handshake.


@pytest.fixture
def serve():
    servers = []

    def start(store, certificate=LEAF):
        server = Server(("127.0.0.1", 0), Greeter)
        server.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.context.load_cert_chain(store.path / certificate, store.path / LEAF_KEY)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        servers.append(server)
        return server.server_port

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def serve_forged(serve, tmp_path):
    def start(store, names, common_name="localhost"):
        leaf = forge(store.certificate(ROOT), store.key(ROOT_KEY), store.key(LEAF_KEY), names, common_name)
        Store(tmp_path).write_certificate(LEAF, leaf)
        return serve(store, tmp_path / LEAF)

    return start


@pytest.fixture
def unlimited(tmp_path):
    store = Store(tmp_path / "unlimited")
    plant(store, permitted=None)
    return store


def trust_by_hand(store):
    certutil(nss.databases_in_use()[0], "-A", "-n", "control", "-t", "C,,", "-i", store.path / ROOT)


def openssl_refusal(store, name, port):
    check = "-verify_ip" if name[0].isdigit() else "-verify_hostname"
    command = ["openssl", "s_client", "-connect", f"127.0.0.1:{port}", "-CAfile", store.path / ROOT]
    command += ["-x509_strict", "-verify_return_error", check, name]
    done = subprocess.run(command, input="", capture_output=True, text=True)
    return done.stderr if done.returncode else None


def python_refusal(store, name, port):
    context = ssl.create_default_context(cafile=store.path / ROOT)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    try:
        with socket.create_connection(("127.0.0.1", port)) as connection:
            context.wrap_socket(connection, server_hostname=name).close()
    except ssl.SSLCertVerificationError as error:
        return error.verify_message
    return None


def nss_refusal(_store, name, port):
    command = ["tstclnt", "-d", f"sql:{nss.databases_in_use()[0]}", "-h", "127.0.0.1", "-p", str(port)]
    done = subprocess.run([*command, "-a", name, "-Q"], input="", capture_output=True, text=True)
    return done.stderr if done.returncode else None


VERIFIERS = pytest.mark.parametrize(
    ("refusal", "reason"),
    [
        pytest.param(openssl_refusal, "subtree violation", marks=needs("certutil", "openssl"), id="openssl"),
        pytest.param(python_refusal, "subtree violation", marks=needs("certutil"), id="python"),
        pytest.param(nss_refusal, "NOT_IN_NAME_SPACE", marks=needs("certutil", "tstclnt"), id="nss"),
    ],
)


@VERIFIERS
def test_the_leaf_is_accepted_and_forgeries_are_refused(
    store, unlimited, serve, serve_forged, refusal, reason
):
    authority.install(store, names=["app.localhost"])
    trust_by_hand(unlimited)
    port = serve(store)
    for name in [*OWN_NAMES, "::1"] if refusal is python_refusal else OWN_NAMES:
        assert refusal(store, name, port) is None, name
    for case, (name, names) in FORGERIES.items():
        assert refusal(unlimited, name, serve_forged(unlimited, names)) is None, case
        assert reason in refusal(store, name, serve_forged(store, names)), case


@VERIFIERS
def test_a_foreign_common_name_without_alternative_names_is_refused(store, serve_forged, refusal, reason):
    authority.install(store)
    assert reason in refusal(store, "bank.test", serve_forged(store, [], "bank.test"))


@VERIFIERS
def test_a_leaf_issued_under_upstreams_root_is_accepted(store, serve, serve_forged, refusal, reason):
    plant(store)
    (store.path / LEAF).unlink()
    authority.install(store)
    assert refusal(store, "localhost", serve(store)) is None
    assert reason in refusal(store, "bank.test", serve_forged(store, [x509.DNSName("bank.test")]))


def chromium_verdicts(urls, tmp_path):
    """One start of the browser for all: true for each URL that it could fetch."""
    page = tmp_path / "page.html"
    page.write_text(
        f"""<script>Promise.all({json.dumps(urls)}.map(
            url => fetch(url, {{mode: "no-cors"}}).then(() => true, () => false)
        )).then(all => document.body.textContent = JSON.stringify(all))</script><body></body>"""
    )
    names = {*OWN_NAMES, *(name for name, _ in FORGERIES.values())}
    options = ["--virtual-time-budget=60000"]
    dom = chromium(page.as_uri(), tmp_path / "profile", *options, loopback_names=names)
    return json.loads(dom.partition("<body>")[2].partition("</body>")[0])


@needs("certutil", "chromium")
def test_chromium_accepts_the_leaf_and_refuses_forgeries(store, unlimited, serve, serve_forged, tmp_path):
    authority.install(store, names=["app.localhost"])
    trust_by_hand(unlimited)
    withdrawn = Store(tmp_path / "withdrawn")
    authority.install(withdrawn)
    authority.remove(withdrawn)

    port = serve(store)
    cases = {name: (f"https://{name}:{port}/", True) for name in OWN_NAMES}
    cases["after remove"] = (f"https://localhost:{serve(withdrawn)}/", False)
    for case, (name, names) in FORGERIES.items():
        cases[case] = (f"https://{name}:{serve_forged(store, names)}/", False)
        cases[f"{case}, control"] = (f"https://{name}:{serve_forged(unlimited, names)}/", True)
    verdicts = chromium_verdicts([url for url, _ in cases.values()], tmp_path)
    assert dict(zip(cases, verdicts, strict=True)) == {case: right for case, (_, right) in cases.items()}


@needs("certutil", "chromium")
@pytest.mark.parametrize("existing", [".pki/nssdb", "data/pki/nssdb"])
def test_chromium_reads_the_database_that_was_chosen(store, home, serve, tmp_path, monkeypatch, existing):
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    new_database(home / ".local/share/pki/nssdb")
    new_database(home / existing)
    authority.install(store)
    assert nss.holds(home / existing, certificates.fingerprint(store.certificate(ROOT)))
    assert chromium_verdicts([f"https://localhost:{serve(store)}/"], tmp_path) == [True]
