import shutil

import pytest

from tests.tls.support import certutil, contents, needs, new_database, plant
from wt import WtError
from wt.tls import authority, certificates, nss
from wt.tls.store import MARKER, ROOT, ROOT_KEY, Store

pytestmark = needs("certutil")

OLD, NEW = ".pki/nssdb", ".local/share/pki/nssdb"
SNAP_OLD, SNAP_NEW = f"snap/chromium/current/{OLD}", f"snap/chromium/current/{NEW}"


def listed(database):
    return [" ".join(line.split()) for line in certutil(database, "-L").splitlines()[4:]]


def entry(store):
    return f"Wingthing Localhost CA {certificates.fingerprint(store.certificate(ROOT))[:12]} C,,"


@pytest.fixture
def wrap_certutil(tmp_path, monkeypatch):
    def wrap(script):
        wrapper = tmp_path / "certutil"
        wrapper.write_text(f"#!/bin/sh\nreal={shutil.which('certutil')}\n{script}\n")
        wrapper.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    return wrap


@pytest.mark.parametrize(
    ("existing", "trusting"),
    [
        ([], [NEW]),
        ([NEW], [NEW]),
        ([OLD], [OLD]),
        ([OLD, NEW], [OLD]),
        ([SNAP_OLD], [SNAP_OLD]),
        ([SNAP_NEW], [SNAP_NEW]),
        ([NEW, SNAP_OLD], [NEW, SNAP_OLD]),
    ],
    ids=str,
)
def test_trust_goes_where_the_browser_reads(store, home, existing, trusting):
    for path in existing:
        new_database(home / path)
    authority.install(store)
    found = {str(path.parent.relative_to(home)): listed(path.parent) for path in home.rglob("cert9.db")}
    assert found == {path: [] for path in existing} | {path: [entry(store)] for path in trusting}
    assert (home / ".pki").exists() == (OLD in existing)


def test_the_marker_is_upstreams_and_a_second_run_changes_nothing(store):
    authority.install(store)
    assert (
        store.path / MARKER
    ).read_text() == f"linux\n{certificates.fingerprint(store.certificate(ROOT))}\n"
    assert authority.install(store) == []


def test_certutil_sees_no_key_even_one_pasted_into_the_roots_file(installed, tmp_path, wrap_certutil):
    files = contents(installed)
    (installed.path / ROOT).write_bytes(files[ROOT] + files[ROOT_KEY])
    seen = tmp_path / "seen"
    wrap_certutil(f'echo "$@" >> {seen}; tee -a {seen} | "$real" "$@"')
    authority.install(installed)
    assert files[ROOT].decode() in seen.read_text()
    assert "PRIVATE" not in seen.read_text()
    assert str(installed.path) not in seen.read_text()


def test_an_import_that_did_not_take_is_an_error(installed, wrap_certutil):
    wrap_certutil('[ "$3" = -A ] || exec "$real" "$@"')
    with pytest.raises(WtError, match="reported success"):
        authority.install(installed)
    assert installed.trusted_fingerprint() is None


def test_a_missing_certutil_names_its_package_before_anything_is_written(store, home, monkeypatch):
    monkeypatch.setenv("PATH", str(home))
    with pytest.raises(WtError, match=r"libnss3-tools.*nss-tools"):
        authority.install(store)
    assert list(home.iterdir()) == []


def test_a_database_with_a_password_fails_without_waiting(store, home, tmp_path):
    (tmp_path / "password").write_text("secret\n")
    (home / OLD).mkdir(parents=True)
    certutil(home / OLD, "-N", "-f", tmp_path / "password")
    with pytest.raises(WtError, match="has a password"):
        authority.install(store)
    assert store.trusted_fingerprint() is None


def test_wider_trust_flags_are_narrowed(store, home):
    authority.install(store)
    certutil(home / NEW, "-M", "-n", entry(store).removesuffix(" C,,"), "-t", "CT,C,C")
    assert authority.install(store)
    assert listed(home / NEW) == [entry(store)]


def test_remove_withdraws_trust_everywhere_and_keeps_the_keys(store, home, travel):
    authority.install(store)
    new_database(home / OLD)
    authority.install(store)
    files = contents(store)
    assert authority.remove(store, dry_run=True) == authority.remove(store) != []
    assert contents(store) == {name: content for name, content in files.items() if name != MARKER}
    assert authority.remove(store) == []
    travel(360)
    assert authority.renew(store)
    assert listed(home / OLD) == listed(home / NEW) == []


@pytest.mark.parametrize("harm", [lambda store: (store.path / ROOT).write_text(""), plant])
def test_a_damaged_or_replaced_ca_can_still_be_withdrawn(store, home, harm):
    authority.install(store)
    harm(store)
    authority.remove(store)
    assert listed(home / NEW) == []


def test_a_root_imported_by_hand_is_recognised_and_withdrawn(installed, home):
    certutil(new_database(home / NEW), "-A", "-n", "my CA", "-t", "C,,", "-i", installed.path / ROOT)
    assert authority.install(installed) == ["set the trust marker"]
    authority.remove(installed)
    assert listed(home / NEW) == []


def test_two_of_upstreams_roots_are_told_apart_though_they_share_a_subject(store, home, tmp_path):
    other = Store(tmp_path / "other")
    plant(store)
    other_root = plant(other)
    authority.install(other)
    authority.install(store)
    authority.remove(store)
    assert listed(home / NEW) == [entry(other)]
    assert nss.trusts(home / NEW, other_root)


def test_an_unconstrained_ca_never_reaches_a_trust_store(store, home):
    plant(store, permitted=None)
    with pytest.raises(WtError, match="no name constraints"):
        authority.install(store)
    assert list(home.rglob("cert9.db")) == []
