"""Puts xterm.js, as package-lock.json pins it, into wt/roost/static/vendor/.

It serves a checkout and a package build alike, so it uses the standard library alone. Without npm it
warns and succeeds: only the browser's terminal needs these files, and `wt serve` says if they are missing.
"""

from __future__ import annotations

import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENDOR = ROOT / "wt/roost/static/vendor"
STAMP = VENDOR / "built-from.sha256"
MANIFESTS = [ROOT / "package.json", ROOT / "package-lock.json"]
FILES = {
    "xterm.js": "@xterm/xterm/lib/xterm.mjs",
    "xterm.css": "@xterm/xterm/css/xterm.css",
    "xterm.LICENSE.txt": "@xterm/xterm/LICENSE",
    "addon-fit.js": "@xterm/addon-fit/lib/addon-fit.mjs",
    "addon-fit.LICENSE.txt": "@xterm/addon-fit/LICENSE",
    "addon-unicode11.js": "@xterm/addon-unicode11/lib/addon-unicode11.mjs",
    "addon-unicode11.LICENSE.txt": "@xterm/addon-unicode11/LICENSE",
}
NPM_CI = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline", "--fetch-retries=1"]


def main() -> None:
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in [*MANIFESTS, Path(__file__)])).hexdigest()
    if all((VENDOR / name).exists() for name in [*FILES, STAMP.name]) and STAMP.read_text() == digest:
        return
    # Files of another version must not pass for the pinned ones.
    shutil.rmtree(VENDOR, ignore_errors=True)
    if not shutil.which("npm"):
        warn("npm is not installed")
        return
    with tempfile.TemporaryDirectory(prefix="wt-page-") as scratch:
        for manifest in MANIFESTS:
            shutil.copy(manifest, scratch)
        npm = subprocess.run(NPM_CI, cwd=scratch, capture_output=True, text=True, errors="replace")
        if npm.returncode:
            print(npm.stderr, file=sys.stderr)
            warn("npm failed")
            return
        VENDOR.mkdir(parents=True)
        for name, source in FILES.items():
            shutil.copyfile(Path(scratch, "node_modules", source), VENDOR / name)
    STAMP.write_text(digest)


def warn(cause: str) -> None:
    print(f"warning: {cause}, so this build has no terminal for the browser", file=sys.stderr)


if __name__ == "__main__":
    main()
