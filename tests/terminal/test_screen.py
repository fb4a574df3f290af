import ctypes

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wt.terminal import ghostty
from wt.terminal.keys import DetachKeys
from wt.terminal.screen import SCROLLBACK_LINES, Screen

PIECES = [
    "plain ",
    "é漢😀",
    "a line that wraps around",
    "\r\n",
    "\r\n\r\n",
    "\x1b[1;31m",
    "\x1b[0m",
    "\x1b[?2004h",
]
PIECES += ["\x1b[?1049h\x1b[Hfull\x1b[3;2Hscreen\x1b[?1049l", "\x1b]0;title\x07"]


def shown(*outputs):
    from pyghostty import Terminal

    with Terminal(20, 5) as terminal:
        for output in outputs:
            terminal.feed(output)
        rows = [row.rstrip() for row in terminal.text().split("\n")]
        styles = [terminal.style(x, y) for y, row in enumerate(rows) for x in range(min(1, len(row)))]
        return rows, terminal.contents().split(), terminal.cursor, terminal.mode(2004), styles


@given(st.lists(st.sampled_from(PIECES), max_size=25), st.data())
def test_a_redraw_at_any_byte_leaves_no_gap_repeat_or_broken_character(pieces, data):
    output = "".join(pieces).encode()
    cut = data.draw(st.integers(0, len(output)))
    screen = Screen(20, 5, lambda _: None)
    screen.feed(output[:cut])
    assert shown(screen.redraw(), output[cut:]) == shown(output)


def test_scrollback_is_bounded():
    screen = Screen(80, 24, lambda _: None)
    screen.feed(b"".join(b"%d\r\n" % number for number in range(100_000)))
    lines = screen.all_text().split()
    assert lines[-1] == "99999"
    assert SCROLLBACK_LINES * 0.8 < len(lines) < SCROLLBACK_LINES * 1.2
    assert screen.visible_text().split() == lines[-23:]


def test_a_redraw_inside_a_very_long_string_hides_its_rest():
    screen = Screen(20, 5, lambda _: None)
    screen.feed(b"before\x1b_G" + b"x" * 100_000)
    assert shown(screen.redraw(), b"xxx\x1b\\ after")[0] == ["before after"]


def test_output_cannot_make_the_holder_read_a_file(tmp_path):
    import base64

    (tmp_path / "image").write_bytes(b"rgb")
    replies = []
    name = base64.b64encode(bytes(tmp_path / "image"))
    Screen(20, 5, replies.append).feed(b"\x1b_Gi=1,a=q,t=f,f=24,s=1,v=1;" + name + b"\x1b\\")
    assert b"OK" not in b"".join(replies)


def test_the_binding_agrees_with_the_pinned_header():
    from pyghostty import ffi, lib

    constants = [name for name in vars(ghostty) if name.startswith(("OPT_", "DATA_"))]
    assert constants
    for name in constants:
        assert getattr(ghostty, name) == getattr(lib, f"GHOSTTY_TERMINAL_{name}")
    for structure in (ghostty.ScreenExtra, ghostty.TerminalExtra, ghostty.TerminalOptions):
        theirs = ffi.typeof(f"GhosttyFormatter{structure.__name__}")
        assert ctypes.sizeof(structure) == ffi.sizeof(theirs)
        ours = [(name, getattr(structure, name).offset) for name, _ in structure._fields_]
        assert ours == [(name, field.offset) for name, field in theirs.fields]


@pytest.mark.parametrize(
    ("typed", "passed", "detached"),
    [
        ([b"ab\x02", b"qcd"], b"ab", True),
        ([b"\x02\x02q"], b"\x02q", False),
        ([b"\x02", b"x"], b"\x02x", False),
        ([b"\x1b[98;5u", b"\x1b[98;5:3u\x1b[57442;1:3u", b"\x1b[113u"], b"", True),
        ([b"\x1b[27;5;98~Q"], b"", True),
    ],
)
def test_detach_keys(typed, passed, detached):
    keys = DetachKeys()
    assert (b"".join(map(keys.filter, typed)), keys.detached) == (passed, detached)
