import json
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from wt._errors import WtError
from wt.access import audit


def append(home, target=""):
    audit.append(str(home), audit.Entry("p", "a", "tool", "0" * 64, "outer-boundary", target), allowed=True)


def test_rotation_under_several_writers_loses_nothing_and_is_bounded(home, monkeypatch):
    monkeypatch.setattr(audit, "LARGEST_FILE", 2000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: append(home, str(number)), range(40)))
    lines = [line for path in home.iterdir() for line in path.read_text().splitlines()]
    assert sorted(int(json.loads(line)["target"]) for line in lines) == list(range(40))
    for _ in range(40):
        append(home)
    assert [path.stat().st_mode & 0o777 for path in home.iterdir()] == [0o600] * 6


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: os.symlink(os.devnull, path)])
def test_a_log_that_keeps_nothing_refuses(home, make):
    make(home / audit.NAME)
    with pytest.raises(WtError, match="cannot be written"):
        append(home)


def test_a_record_that_does_not_fit_leaves_no_fragment(home):
    append(home)
    before = (home / audit.NAME).read_bytes()
    script = f"from wt.access.audit import *; append({str(home)!r}, Entry(*'abcde'), allowed=True)"
    limit = [len(before) + 20] * 2
    result = subprocess.run(
        [sys.executable, "-Bc", script],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
    )
    assert b"cannot be written" in result.stderr
    assert (home / audit.NAME).read_bytes() == before


def test_a_torn_record_does_not_spoil_the_next(home):
    (home / audit.NAME).write_text('{"torn')
    append(home)
    assert json.loads((home / audit.NAME).read_text().splitlines()[1])["decision"] == "allowed"
