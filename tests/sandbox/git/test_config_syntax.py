import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wt.sandbox.git import config

PIECES = [
    "[a]",
    '[B "c\\".D"]',
    "[e.F]",
    "[",
    "]",
    "k",
    "K-2",
    " = ",
    "=",
    " ",
    "\n",
    "\r\n",
    '"',
    "\\",
    "\\n",
]
PIECES += ["#", ";", "é", "\\\n", "\n v = ", "\n v = "]


def as_git_reads(content):
    argv = ["git", "config", "--file", "-", "--list", "-z"]
    result = subprocess.run(argv, input=content, capture_output=True, cwd="/")
    assert result.returncode == 0, result.stderr
    entries = (entry.partition("\n") for entry in os.fsdecode(result.stdout).split("\0")[:-1])
    return [(key, value if has_value else None) for key, has_value, value in entries]


@settings(max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10))
def test_a_file_is_read_as_git_reads_it_or_refused(pieces):
    content = ("[s]\nk=" + "".join(pieces)).encode()
    try:
        found = config.read(content)
    except ValueError:
        assert subprocess.run(
            ["git", "config", "-f", "-", "-l"], input=content, capture_output=True
        ).returncode
    else:
        assert found == as_git_reads(content)


@settings(max_examples=50, deadline=None)
@given(st.text('a."\\] \t', max_size=5), st.none() | st.text('a"\\#; \t\n\r\b\v[]=', max_size=8))
def test_what_is_rendered_is_read_back_unchanged(subsection, value):
    wanted = [(f"branch.{subsection}.description", value), ("user.name", "x")]
    assert as_git_reads(config.render(wanted)) == config.read(config.render(wanted)) == wanted


@pytest.mark.parametrize(
    "address",
    [
        "https://user:t%20ken@example.test/a.git",
        "git@example.test:a/b.git",
        "ssh://git@[::1]:22/a",
        "../lib",
        "/srv/a b.git",
    ],
)
def test_an_ordinary_address_runs_nothing(address):
    assert config.runs_nothing("remote.origin.url", address)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("core.fsmonitor", "x"),
        ("include.path", "x"),
        ("alias.st", "status"),
        ("remote.origin.uploadpack", "x"),
        ("remote.origin.url", "ext::sh -c x"),
        ("remote.origin.url", "helper::https://example.test"),
        ("remote.origin.url", "helper://example.test"),
        ("remote.origin.url", "--upload-pack=x"),
        ("remote.origin.url", "ssh://-oProxyCommand=x/a"),
        ("remote.origin.url", "ssh://%2doProxyCommand/a"),
        ("remote.origin.url", "`x`:a"),
        ("remote.origin.url", None),
        ("remote.--upload-pack=x.url", "https://example.test"),
        ("branch.main.remote", "ext::x"),
        ("branch.main.merge", "--upload-pack=x"),
        ("branch.main.mergeoptions", "-s x"),
        ("submodule.lib.update", "!x"),
        ("core.worktree", "/home"),
    ],
)
def test_what_could_run_a_program_is_not_allowed(key, value):
    assert not config.runs_nothing(key, value)


def test_an_edit_leaves_the_rest_as_it_was_written():
    content = b'# mine\n[a]\n  x=1 ; why\n  y = 2\n[b "c"]\n\tz = 3\n'
    edited = config.edit(content, {"a.y": ["4", None], "b.c.z": [], "d.w": ["5"]})
    assert edited == b"# mine\n[a]\n  x=1 ; why\n\ty = 4\n\ty\n[d]\n\tw = 5\n"
