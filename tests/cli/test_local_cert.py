import json

import pytest

from tests.tls.support import needs
from wt.cli import main


@pytest.fixture
def run(capsys):
    def local_cert(*arguments):
        status = main(["local-cert", *arguments])
        out, err = capsys.readouterr()
        assert "PRIVATE KEY" not in out + err
        return status, json.loads(out) if "--json" in arguments else out, err

    return local_cert


@needs("certutil")
def test_install_status_remove(run, home):
    status, made, _ = run("install", "--json")
    assert (status, made["trusted"], made["names"]) == (0, True, ["localhost", "127.0.0.1", "::1"])
    assert run("status", "--json") == (0, made | {"changes": []}, "")
    assert f"trusted in   {home}/.local/share/pki/nssdb" in run("status")[1]
    status, removed, _ = run("remove", "--json")
    assert (status, removed["trusted"], removed["ca_sha256"]) == (0, False, made["ca_sha256"])


@pytest.mark.parametrize("action", ["status", "remove"])
def test_looking_creates_nothing(run, home, action):
    status, answer, _ = run(action, "--json")
    assert (status, answer["exists"], list(home.iterdir())) == (0, False, [])


def test_status_fails_on_a_readable_key_and_mends_nothing(run, home):
    run("install", "--no-trust")
    key = home / ".wingthing/local-tls/ca-key.pem"
    key.chmod(0o644)
    for _ in range(2):
        status, _, err = run("status")
        assert (status, err) == (1, f"wt: {key} has mode 0644, not 0600\nfix: run `wt local-cert install`\n")


def test_a_lan_address_is_refused_with_its_cause(run, home):
    status, _, err = run("install", "--name", "192.168.1.5")
    assert (status, list(home.iterdir())) == (1, [])
    assert "cannot certify 192.168.1.5" in err


def test_a_fingerprint_may_be_typed_as_openssl_prints_it(run):
    digits = run("install", "--no-trust", "--json")[1]["ca_sha256"]
    assert run("install", "--no-trust", "--expect", bytes.fromhex(digits).hex(":").upper())[0] == 0
