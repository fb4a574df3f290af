"""What a terminal shows, and the bytes that make another terminal show the same."""

from __future__ import annotations

from collections.abc import Callable

from wt.terminal import ghostty
from wt.terminal.ghostty import Emulator

SCROLLBACK_LINES = 5000
_SCROLLBACK_BYTES = 8 << 20
_LONGEST_SEQUENCE = 1 << 16
_CANCEL_SEQUENCE = b"\x18"
_HOME_AND_CLEAR = b"\x1b[0m\x1b[H\x1b[J"
_ALTERNATE_MODES = (b"\x1b[?1049h", b"\x1b[?1047h", b"\x1b[?1048h", b"\x1b[?47h")
_STATE = ("scrolling_region", "keyboard", "cursor", "style", "hyperlink", "kitty_keyboard", "charsets")


class Screen:
    def __init__(self, cols: int, rows: int, answer: Callable[[bytes], None]) -> None:
        """`answer` gets what a terminal would reply to the program's queries."""
        self.cols, self.rows = cols, rows
        self._emulator = Emulator.new(cols, rows)
        self._emulator.set_limit(ghostty.OPT_SCROLLBACK_MAX_LINES, SCROLLBACK_LINES)
        self._emulator.set_limit(ghostty.OPT_SCROLLBACK_MAX_BYTES, _SCROLLBACK_BYTES)
        self._emulator.set_limit(ghostty.OPT_CONTINUATION_MAX_BYTES, _LONGEST_SEQUENCE)
        # The image protocol can name files to read, and the holder is outside the egg.
        self._emulator.set_limit(ghostty.OPT_KITTY_IMAGE_STORAGE_LIMIT, 0)
        self._emulator.on_reply(answer)
        self.feed = self._emulator.write

    def resize(self, cols: int, rows: int) -> None:
        self.cols, self.rows = cols, rows
        self._emulator.resize(cols, rows)

    def is_full_screen(self) -> bool:
        return bool(self._emulator.get(ghostty.DATA_ACTIVE_SCREEN))

    def visible_text(self) -> str:
        rows = self._emulator.format(styled=False, unwrap=False).decode(errors="replace").split("\n")
        return "\n".join(rows[self._emulator.get(ghostty.DATA_SCROLLBACK_ROWS) :])

    def all_text(self) -> str:
        """With the scrollback, and with wrapped lines joined."""
        return self._emulator.format(styled=False).decode(errors="replace")

    def redraw(self) -> bytes:
        """Output that follows these bytes carries on without a gap, even in the middle of a character."""
        emulator = self._emulator
        try:
            unfinished = emulator.unfinished_input()
        except ghostty.GhosttyError:
            # Inside an image or another very long string. Opening one that terminals ignore hides its rest.
            unfinished = b"\x1b_"
        cells = emulator.format(styled=True)
        # Modes come after the cells, since some of them, such as insert, would garble the painting.
        modes = emulator.format(styled=True, extras=("modes",)).removesuffix(cells)
        for mode in _ALTERNATE_MODES:
            modes = modes.replace(mode, b"")
        state = emulator.format(styled=True, extras=_STATE).removeprefix(cells)
        if self.is_full_screen():
            cells = self._covered_screen() + b"\x1b[?1049h" + _HOME_AND_CLEAR + cells
        else:
            cells = self._with_blank_rows(emulator, cells)
        return _HOME_AND_CLEAR + cells + modes + state + unfinished

    def _covered_screen(self) -> bytes:
        """What a full-screen program will uncover when it exits."""
        try:
            with self._emulator.copy() as copy:
                copy.write(_CANCEL_SEQUENCE + b"\x1b[?1049l")
                cells = copy.format(styled=True)
                cursor = copy.format(styled=True, extras=("cursor", "style")).removeprefix(cells)
                return self._with_blank_rows(copy, cells) + cursor
        except ghostty.GhosttyError:
            return b""  # nothing can be copied in the middle of a very long string

    def _with_blank_rows(self, emulator: Emulator, cells: bytes) -> bytes:
        """The formatter drops blank rows at the end, and with them the boundary of the scrollback."""
        scrolled = emulator.get(ghostty.DATA_SCROLLBACK_ROWS)
        if not scrolled:
            return cells
        painted = emulator.format(styled=True, unwrap=False).count(b"\n") + 1
        return cells + b"\r\n" * max(0, scrolled + self.rows - painted)
