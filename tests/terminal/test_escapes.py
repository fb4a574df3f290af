import random
import re

import pytest

from wt.sandbox.escapes import Filter

HARMLESS = [
    "£é漢✳\r\n\t\x07\x08",
    "\x1b[1;38:2::1:2:3m\x1b[?1049h\x1b[>1u\x1b[2 q\x1b[?2026$p\x1b[6n\x1b[c",
    "\x1b[79b\x1b[?1003;1004h\x1b[18t\x1b[22;0;0t",
    "\x1b7\x1b8\x1bM\x1b=\x1b(0\x1b(B",
    "\x1b]0;✳ a title £\x07",
    "\x1b]8;id=1;https://example.com/\x1b\\link\x1b]8;;\x1b\\",
    "\x1b]11;?\x1b\\",
    "\x1b]9;Done\x07\x1b]9;4;1;50\x07\x1b]777;notify;a;b\x07",
]
HOSTILE = {
    "write the clipboard": "\x1b]52;c;aGk=\x07",
    "read the clipboard": "\x1b]52;c;?\x1b\\",
    "with a leading zero": "\x1b]052;c;?\x07",
    "an image from a file": "\x1b_Ga=T,t=t;L3RtcC94\x1b\\",
    "kitty's remote control": '\x1bP@kitty-cmd{"cmd":"launch"}\x1b\\',
    "past tmux": "\x1bPtmux;\x1b\x1b]52;c;?\x07",
    "echo a setting": "\x1bP$q;id\r\x1b\\",
    "iTerm2's downloads": "\x1b]1337;File=name=eA==:eA==\x07",
    "ConEmu's run": '\x1b]9;7;"calc"\x07',
    "a link that starts a program": "\x1b]8;;ssh://-oProxyCommand=id\x07",
    "change the palette": "\x1b]4;1;#000\x07",
    "type the title": "\x1b[21t",
    "move the window": "\x1b[3;0;0t",
    "resize the window": "\x1b[?1;040h\x1b[?3h\x1b[132$|",
    "a huge repeat": "\x1b[65535b",
    "print": "\x1b[5i",
    "read the screen": "\x1b[1;1;1;1;1;1*y",
    "answer back": "\x05",
    "leave UTF-8": "\x1b%@",
    "a control inside a title": "\x1b]0;\x9c\x9d52;c;?\x07",
    "a long image": "\x1bPq" + "#" * 20_000 + "\x1b\\",
    "a long title": "\x1b]0;" + "x" * 20_000 + "\x07",
}


def filtered(output, size):
    each = Filter().feed
    return b"".join(each(output[start : start + size]) for start in range(0, len(output), size))


@pytest.mark.parametrize("text", HARMLESS, ids=ascii)
def test_what_programs_need_passes_however_it_is_cut(text):
    assert {filtered(text.encode(), size) for size in (1, 2, 3, 999)} == {text.encode()}


@pytest.mark.parametrize("name", HOSTILE)
def test_what_reaches_beyond_the_screen_is_removed_however_it_is_cut(name):
    output = f"a{HOSTILE[name]}b".encode()
    sizes = (1, 2, 3, 999) if len(output) < 999 else (999, 20_005, 99_999)
    assert {filtered(output, size) for size in sizes} == {b"ab"}


PIECES = [b"\x1b", b"]", b"\x1b]", b"\x1b[", b"\x1b\\", b"\x07", b"\x05", b"\x18", b"\n", b"\xc2", b"\x9d"]
PIECES += [b"52;", b"0;", b"9;", b"7;", b"21t", b"P", b"_", b"x"]


def test_no_removal_makes_a_hostile_sequence():
    hostile = re.compile(rb"\x1b(?:[\0-\x1fP_]|\](?!0;|9;[Px])|\[21t)|\xc2\x9d|\x05")
    chance = random.Random(0)
    for _ in range(5000):
        written = b"".join(chance.choices(PIECES, k=10))
        assert not hostile.search(filtered(written, chance.randint(1, 20))), written


@pytest.mark.parametrize(("start", "filling"), [(b"\x1b]0;", b"x"), (b"\x1b[", b"1"), (b"\x1b", b" ")])
def test_a_sequence_that_never_ends_is_not_kept(start, filling):
    each = Filter()
    each.feed(start)
    for _ in range(10):
        assert b"\x1b" not in each.feed(filling * 4000)
        assert len(each._held) < 10_000
