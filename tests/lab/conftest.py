import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from wt.lab import lifecycle

CHOSEN_CACHE = os.environ.get("XDG_CACHE_HOME")
AWKWARD = "a lab, with \"quotes\", 100%d and 'é' " + "long" * 30


@pytest.fixture
def state(home, monkeypatch):
    """A state directory that is too long for a socket's address and full of separators."""
    path = home / AWKWARD
    monkeypatch.setenv("WINGTHING_DIR", str(path))
    yield path
    lifecycle.down([])


@pytest.fixture
def lab(state):
    """Runs `wt lab` as a user does."""

    def run(*words, status=0, **options):
        command = [sys.executable, "-m", "wt", "lab", *map(str, words)]
        options.setdefault("input", "")
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    """Images take minutes, so tests share them: in $XDG_CACHE_HOME if it is set, else for one run."""
    monkeypatch.setenv("XDG_CACHE_HOME", CHOSEN_CACHE or str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def qemus(state):
    """The QEMU processes under the state directory, found without the lab's help."""

    def find():
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if (process / "comm").read_text().startswith("qemu-system"):
                    found += [process.name] * (process / "cwd").readlink().is_relative_to(state)
            except OSError:
                continue
        return found

    return find


@pytest.fixture
def stub_disk(tmp_path):
    """Makes a disk whose boot sector writes a text to the serial port and halts."""
    if not all(map(shutil.which, ("qemu-system-x86_64", "qemu-img", "xorriso", "ssh"))):
        pytest.skip("needs qemu-system-x86, qemu-utils, xorriso and openssh-client")

    def make(text):
        program = b"\xba\xf8\x03"  # mov dx, 0x3f8
        program += b"".join(bytes([0xB0, byte, 0xEE]) for byte in text.encode())  # mov al, byte; out dx, al
        program += b"\xfa\xf4"  # cli; hlt
        path = tmp_path / "my disk, v1.img"
        path.write_bytes((program.ljust(510, b"\0") + b"\x55\xaa").ljust(1 << 20, b"\0"))
        return path

    return make
