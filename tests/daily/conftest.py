import shutil

import pytest

from tests.daily.world import HOST, on_host, web_server


@pytest.fixture
def site(tmp_path):
    """The directory that `http` and `https` serve."""
    root = tmp_path / "site"
    root.mkdir()
    (root / "hello").write_text("hello\n")
    return root


@pytest.fixture
def http(site, workspace):
    with web_server(site) as port:
        yield f"http://{HOST}:{port}"


@pytest.fixture
def certificate(home):
    """The directory of cert.pem and key.pem."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    on_host(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem "
        f"-subj /CN={HOST} -addext subjectAltName=DNS:{HOST},IP:127.0.0.1 2>/dev/null",
        home,
    )
    return home


@pytest.fixture
def https(site, certificate, workspace):
    """A client must trust ~/cert.pem."""
    with web_server(site, certificate) as port:
        yield f"https://{HOST}:{port}"
