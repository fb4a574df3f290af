"""The NSS databases that this account's Chromium reads, changed through `certutil`."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from wt._errors import WtError
from wt._paths import home_dir
from wt.tls.certificates import COMMON_NAME, fingerprint

_SERVERS_ONLY = "C,,"
_TIMEOUT_SECONDS = 60
_ENTRY = re.compile(r"^(\S.*?) +(\w*,\w*,\w*) *$", re.MULTILINE)
_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----([^-]+)-----END")


def databases_in_use() -> list[Path]:
    """Where each kind of Chromium reads. One that does not exist yet is where it will look."""
    native, snap = _search_paths()
    in_use = [path for path in native if path.is_dir()][:1]
    if _snap_home().is_dir():
        in_use.append(next((path for path in snap if path.is_dir()), snap[0]))
    # Never the old directory: Chromium prefers it, so making it could hide a database that we cannot see.
    return in_use or [native[1]]


def existing_databases() -> list[Path]:
    native, snap = _search_paths()
    return [path for path in dict.fromkeys(native + snap) if _exists(path)]


def find_certutil() -> str | None:
    return shutil.which("certutil")


def require_certutil() -> str:
    if sys.platform != "linux":
        raise WtError(
            "trust stores are supported on Linux only", "pass --no-trust, and import ca.pem yourself"
        )
    if certutil := find_certutil():
        return certutil
    raise WtError(
        "certutil is not installed", "install libnss3-tools (Debian, Ubuntu) or nss-tools (Fedora, RHEL)"
    )


def holds(database: Path, root_fingerprint: str) -> bool:
    return bool(_entries(database, root_fingerprint))


def trusts(database: Path, root: x509.Certificate) -> bool:
    """Reads back both the trust flags and the certificate itself."""
    return any(
        flags == _SERVERS_ONLY and fingerprint(root) in _exported(database, nickname)
        for nickname, flags in _entries(database, fingerprint(root)).items()
    )


def add(database: Path, root: x509.Certificate) -> None:
    if not _exists(database):
        database.mkdir(mode=0o700, parents=True, exist_ok=True)
        _certutil(database, "-N", "--empty-password")
    withdraw(database, fingerprint(root))
    # Encoded afresh and sent on stdin: whatever else ca.pem holds, certutil sees only the public root.
    nickname, pem = _nickname(fingerprint(root)), root.public_bytes(Encoding.PEM)
    _certutil(database, "-A", "-a", "-n", nickname, "-t", _SERVERS_ONLY, stdin=pem)
    if not trusts(database, root):
        raise WtError(
            f"certutil reported success, but {database} does not trust {nickname!r}",
            f"delete any other entry for this CA that `certutil -L -d sql:{database}` lists, then retry",
        )


def withdraw(database: Path, root_fingerprint: str) -> None:
    for nickname in _entries(database, root_fingerprint):
        _certutil(database, "-D", "-n", nickname)
    if holds(database, root_fingerprint):
        raise WtError(f"{database} still holds the CA", "delete it in the browser's certificate manager")


def _search_paths() -> tuple[list[Path], list[Path]]:
    """For a native Chromium and for the snap, in the order that each tries them."""
    home = Path(home_dir())
    data_home = Path(os.environ.get("XDG_DATA_HOME", ""))
    data_homes = [data_home, home / ".local/share"] if data_home.is_absolute() else [home / ".local/share"]
    native = [home / ".pki/nssdb", *(path / "pki/nssdb" for path in data_homes)]
    return native, [_snap_home() / ".pki/nssdb", _snap_home() / ".local/share/pki/nssdb"]


def _snap_home() -> Path:
    return Path(home_dir(), "snap/chromium/current")


def _exists(database: Path) -> bool:
    return (database / "cert9.db").exists()


def _nickname(root_fingerprint: str) -> str:
    return f"{COMMON_NAME} {root_fingerprint[:12]}"


def _entries(database: Path, root_fingerprint: str) -> dict[str, str]:
    """Trust flags by nickname. A root that was imported by hand keeps the nickname it was given then."""
    if not _exists(database):
        return {}
    return {
        nickname: flags
        for nickname, flags in _ENTRY.findall(os.fsdecode(_certutil(database, "-L")))
        if nickname == _nickname(root_fingerprint)
        or ("C" in flags and _exported(database, nickname) == {root_fingerprint})
    }


def _exported(database: Path, nickname: str) -> set[str]:
    """Fingerprints. Hashed without parsing, since a user's other certificates may be malformed."""
    blocks = _PEM.findall(_certutil(database, "-L", "-a", "-n", nickname))
    return {hashlib.sha256(base64.b64decode(block)).hexdigest() for block in blocks}


def _certutil(database: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    command = [require_certutil(), "-d", f"sql:{database}", *arguments]
    try:
        # Without a terminal, a database that has a password fails at once instead of waiting for it.
        done = subprocess.run(
            command, input=stdin, capture_output=True, start_new_session=True, timeout=_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise WtError(f"certutil did not answer for {database}", "close the browser, then retry") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[-300:]
        raise WtError(
            f"certutil {arguments[0]} failed on {database}: {said}",
            "if that database has a password, use the browser's certificate manager, and pass --no-trust",
        )
    return done.stdout
