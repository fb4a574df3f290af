"""Which of a program's escape sequences may reach a person's terminal.

That terminal is outside the egg, and some sequences make it read the clipboard, read or write files, run
commands or type text back. So each ESC that passes begins a whole sequence of a known kind. Nothing is ever
taken out of one that passes, and so no removal can join two harmless pieces into a harmful one.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import re

_MODES = (1, 5, 9, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004, 2026, 2031, 2048)
# Undoes what a program may have left on. The cursor is saved around the steps that would move it, and each
# mode has a sequence of its own, since tmux ignores a long one.
RESET = (
    b"\x18\x1b[<99u\x1b[>4m\x1b7\x1b[?1049l\x1b7\x1b[?6;69l\x1b[r\x1b8\x1b[0m\x1b(B\x0f\x1b>\x1b[4;20l"
    b"\x1b[<99u\x1b[?7;25h\x1b[0 q\x1b]8;;\x1b\\" + b"".join(b"\x1b[?%dl" % mode for mode in _MODES)
)

_LONGEST = 8192
_TEXT = rb"(?:[^\x00-\x1f\x7f\xc2]|\xc2[\xa0-\xbf]){0,4000}"
_COMMANDS = (
    rb"[012];" + _TEXT,  # titles
    rb"8;[ -:<-~]{0,250};(?:(?:https?|file)://" + _TEXT + rb")?",  # links
    rb"(?:4;\d{1,3}|1[012]);\?",  # questions about colours
    rb"(?:9;(?=[A-Za-z])|777;notify;)" + _TEXT,  # notifications; after 9, a number selects other functions
    rb"9;4;[\d;]{0,8}",  # progress
    rb"133;[A-D](?:;\d{1,3})?",  # where prompts are
)
# Switching to 132 columns, and a huge repeat: with a few bytes of either, an egg keeps its holder busy.
_COSTLY = rb"\?(?:[\d;:]*[;:])?0*(?:3|40)\D|[\d;:]{5,}b"
_HARMLESS = (
    rb"\[[0-9;:]{0,250}m",  # the commonest, so it is tried first
    # Not i, the printer; t or |, the window; or *, reading the screen.
    rb"\[(?!" + _COSTLY + rb")[0-?]{0,250}[ -)+-/]?[@-hj-su-{}~]",
    rb"\[(?:1[468]|2[23](?:;\d){0,2})t",  # the window's size, and its stack of titles
    rb"[78=>DEHMNOc\\]|[()*+][0-9A-Z]|#[3-8]",
    rb"\](?:" + b"|".join(_COMMANDS) + rb")(?:\x07|\x1b\\)",
)
_STRING = rb"[\]PX^_k][^\x07\x18\x1a\x1b]*"
_ANY_SEQUENCE = _STRING + rb"(?:\x07|\x1b\\)?|\[[0-?]*[ -/]*[@-~]?|[ -/]*[0-~]?"
_SEQUENCES = rb"\x1b(?!%b)(?:%b)" % (b"|".join(_HARMLESS), _ANY_SEQUENCE)
# A C1 control is an escape sequence in short, ENQ asks the terminal to type, and DEL would take a cell.
_SEQUENCES_AND_CONTROLS = _SEQUENCES + rb"|\xc2(?![\xa0-\xbf])[\x80-\x9f]?|[\x05\x7f]"
_UNFINISHED = rb"\x1b(?:(%b)\x1b?|\[[0-?]*[ -/]*|[ -/]+)" % _STRING


class Filter:
    def __init__(self) -> None:
        self._held = b""

    def feed(self, output: bytes) -> bytes:
        """What may be shown. A sequence is held back until its end arrives."""
        output = self._held + output
        has_controls = 0xC2 in output or 0x05 in output or 0x7F in output
        if not has_controls and 0x1B not in output:
            return output
        # An ESC at the very end may be half of the mark that ends a string.
        start = output.rfind(b"\x1b", 0, -1)
        unfinished = start >= 0 and _compiled(_UNFINISHED).fullmatch(output, start)
        if not unfinished:
            start = len(output) - output.endswith((b"\x1b", b"\xc2"))
        self._held = output[start:]
        if unfinished and len(self._held) > _LONGEST:
            # Too long to pass. A short one that cannot pass either stands in for it.
            self._held = b"\x1b_" + output[unfinished.end(1) :] if unfinished[1] else b"\x1b[*"
        # A pattern that starts with one fixed byte is searched for three times as fast.
        return _compiled(_SEQUENCES_AND_CONTROLS if has_controls else _SEQUENCES).sub(b"", output[:start])


def _compiled(pattern: bytes) -> re.Pattern[bytes]:
    """Not before an egg writes its first sequence, since re would add a third to its start. re caches."""
    import re

    return re.compile(pattern)
