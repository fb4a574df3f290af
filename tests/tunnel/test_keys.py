import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from wt._errors import WtError
from wt.tunnel import keys, noise

ONE, TWO = bytes(range(32)), bytes(range(1, 33))
TEXT = base64.b64encode(ONE).decode()


def save(path, content, mode=0o600):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    path.chmod(mode)
    return path


def test_a_fingerprint_has_the_documented_form():
    assert keys.fingerprint(bytes(32)) == "6668 7aad f862 bd77 6c8f c18b 8e9f 8e20"


def test_the_key_is_made_once_in_wingthings_format(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        (raw,) = {key.private_bytes_raw() for key in pool.map(keys.identity, [str(tmp_path)] * 8)}
    (file,) = tmp_path.iterdir()
    assert (file.name, file.stat().st_mode & 0o777) == ("wing_key", 0o600)
    assert file.read_bytes() == base64.b64encode(raw)


@pytest.mark.parametrize("content", [TEXT, f"{TEXT}\n", f"\ufeff{TEXT} \r\n"])
def test_a_key_survives_an_editor(tmp_path, content):
    save(tmp_path / "wing_key", content)
    expected = noise.X25519PrivateKey.from_private_bytes(ONE)
    assert noise.public(keys.identity(str(tmp_path))) == noise.public(expected)


@pytest.mark.parametrize(
    ("content", "mode", "message"),
    [
        ("", 0o600, "32 bytes"),
        (TEXT[4:], 0o600, "32 bytes"),
        ("é" * 44, 0o600, "32 bytes"),
        (TEXT.encode("utf-16"), 0o600, "UTF-8"),
        (TEXT, 0o640, "chmod 600"),
    ],
)
def test_a_bad_key_is_refused_and_kept(tmp_path, content, mode, message):
    before = save(tmp_path / "wing_key", content, mode).read_bytes()
    with pytest.raises(WtError, match=message):
        keys.identity(str(tmp_path))
    assert (tmp_path / "wing_key").read_bytes() == before


def test_the_first_key_is_pinned_and_a_changed_one_refused(tmp_path):
    keys.check_pin(str(tmp_path), "a", ONE)
    keys.check_pin(str(tmp_path), "a", ONE)
    with pytest.raises(keys.ChangedKeyError, match=f"{keys.fingerprint(ONE)} to {keys.fingerprint(TWO)}"):
        keys.check_pin(str(tmp_path), "a", TWO)
    pins = tmp_path / "known_wings.json"
    assert (json.loads(pins.read_text()), pins.stat().st_mode & 0o777) == ({"a": TEXT}, 0o600)

    pins.write_text("{}")
    keys.check_pin(str(tmp_path), "a", TWO)


def test_pins_made_at_once_are_all_kept(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: keys.check_pin(str(tmp_path), name, ONE), "abcdefghijklmnop"))
    assert len(json.loads((tmp_path / "known_wings.json").read_text())) == 16


@pytest.mark.parametrize(
    ("content", "mode", "message"),
    [
        (f'\ufeff{{\r\n"a": "{TEXT}"\r\n}}', 0o644, "has changed"),
        ("", 0o600, "not JSON"),
        (f'{{"a": "{TEXT}",}}', 0o600, "not JSON"),
        ("[" * 100_000, 0o600, "not JSON"),
        ("[]", 0o600, "not an object"),
        ('{"a": null}', 0o600, "not 32 bytes"),
        (f'{{"a": "{TEXT}", "a": "{TEXT}"}}', 0o600, "twice"),
        ("{}", 0o666, "chmod 600"),
    ],
    ids=range(8),
)
def test_no_state_of_the_pins_lets_another_key_in(tmp_path, content, mode, message):
    before = save(tmp_path / "known_wings.json", content, mode).read_bytes()
    with pytest.raises(WtError, match=message):
        keys.check_pin(str(tmp_path), "a", TWO)
    assert (tmp_path / "known_wings.json").read_bytes() == before
