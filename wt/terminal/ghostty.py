"""The part of libghostty-vt that a holder needs, from the copy that the pinned pyghostty ships.

pyghostty's own binding parses the whole C header at import, which would cost each terminal 10 MiB and a
third of a second. A test compares the constants and structures here with that header.
"""

from __future__ import annotations

import ctypes
import importlib.util
import os
from collections.abc import Callable
from ctypes import byref, c_bool, c_int, c_size_t, c_uint16, c_uint64, c_void_p
from typing import Any, Self

OPT_WRITE_PTY = 1
OPT_KITTY_IMAGE_STORAGE_LIMIT = 15
OPT_SCROLLBACK_MAX_BYTES = 27
OPT_CONTINUATION_MAX_BYTES = 31
DATA_COLS = 1
DATA_ROWS = 2
DATA_ACTIVE_SCREEN = 6
DATA_SCROLLBACK_ROWS = 15

_CURSOR_STATE = ("cursor", "style", "hyperlink", "protection", "kitty_keyboard", "charsets")
_TERMINAL_STATE = ("palette", "modes", "scrolling_region", "tabstops", "pwd", "keyboard")
_WritePty = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_void_p, c_size_t)


class ScreenExtra(ctypes.Structure):
    _fields_ = (("size", c_size_t), *((name, c_bool) for name in _CURSOR_STATE))


class TerminalExtra(ctypes.Structure):
    _fields_ = (("size", c_size_t), *((name, c_bool) for name in _TERMINAL_STATE), ("screen", ScreenExtra))


class TerminalOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("emit", c_int),
        ("unwrap", c_bool),
        ("trim", c_bool),
        ("extra", TerminalExtra),
        ("selection", c_void_p),
    )


class Point(ctypes.Structure):
    """With a tag of 0, `value` is the column and then the row on the visible screen, 32 bits each."""

    _fields_ = (("tag", c_int), ("value", c_uint64 * 2))


class GridRef(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("node", c_void_p), ("x", c_uint16), ("y", c_uint16))


class Selection(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("start", GridRef), ("end", GridRef), ("rectangle", c_bool))


class GhosttyError(Exception):
    pass


def _load() -> ctypes.CDLL:
    package = importlib.util.find_spec("pyghostty")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("pyghostty is not installed")
    return ctypes.CDLL(os.path.join(os.path.dirname(package.origin), "_lib", "libghostty-vt.so"))


_library = _load()
_write = _library.ghostty_terminal_vt_write
_write.argtypes, _write.restype = (c_void_p, ctypes.c_char_p, c_size_t), None


class Emulator:
    def __init__(self, handle: c_void_p) -> None:
        self._handle = handle
        self._callback: object = None

    @classmethod
    def new(cls, cols: int, rows: int) -> Self:
        handle = c_void_p()
        _call("terminal_new", None, byref(handle), c_uint16(cols), c_uint16(rows))
        return cls(handle)

    def copy(self) -> Self:
        snapshot = _allocated("snapshot_encode_alloc", self._handle)
        decoder, handle = c_void_p(), c_void_p()
        _call("snapshot_decoder_new_buf", None, byref(decoder), snapshot, c_size_t(len(snapshot)))
        try:
            _call("snapshot_decoder_decode", decoder, byref(handle))
        finally:
            _library.ghostty_snapshot_decoder_free(decoder)
        return type(self)(handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        _library.ghostty_terminal_free(self._handle)

    def write(self, data: bytes) -> None:
        _write(self._handle, data, len(data))

    def resize(self, cols: int, rows: int) -> None:
        _call("terminal_resize", self._handle, c_uint16(cols), c_uint16(rows), 8, 16)

    def set_limit(self, option: int, value: int) -> None:
        _call("terminal_set", self._handle, option, byref(c_size_t(value)))

    def get(self, key: int) -> int:
        # Each value is an unsigned integer of at most this size, and both machines are little-endian.
        value = c_size_t()
        _call("terminal_get", self._handle, key, byref(value))
        return value.value

    def on_reply(self, answer: Callable[[bytes], None]) -> None:
        self._callback = _WritePty(lambda _terminal, _user, data, size: answer(ctypes.string_at(data, size)))
        _call("terminal_set", self._handle, OPT_WRITE_PTY, self._callback)

    def unfinished_input(self) -> bytes:
        """The start of a character or escape sequence whose end has not arrived."""
        return _allocated("terminal_continuation_alloc", self._handle)

    def format(self, *, styled: bool, unwrap: bool = True, extras: tuple[str, ...] = ()) -> bytes:
        """The active screen and its scrollback, without the blank rows at the end."""
        screen = ScreenExtra(ctypes.sizeof(ScreenExtra), *(name in extras for name in _CURSOR_STATE))
        extra = TerminalExtra(
            ctypes.sizeof(TerminalExtra), *(name in extras for name in _TERMINAL_STATE), screen
        )
        options = TerminalOptions(ctypes.sizeof(TerminalOptions), styled, unwrap, not styled, extra)
        return self._format(options)

    def visible_text(self) -> bytes:
        """It costs the same however long the scrollback is."""
        last = self._cell(self.get(DATA_COLS) - 1, self.get(DATA_ROWS) - 1)
        selection = Selection(ctypes.sizeof(Selection), self._cell(0, 0), last)
        extra = TerminalExtra(ctypes.sizeof(TerminalExtra), screen=ScreenExtra(ctypes.sizeof(ScreenExtra)))
        size, selected = ctypes.sizeof(TerminalOptions), ctypes.addressof(selection)
        return self._format(TerminalOptions(size, trim=True, extra=extra, selection=selected))

    def _cell(self, column: int, row: int) -> GridRef:
        cell = GridRef(ctypes.sizeof(GridRef))
        _call("terminal_grid_ref", self._handle, Point(0, (column | row << 32, 0)), byref(cell))
        return cell

    def _format(self, options: TerminalOptions) -> bytes:
        formatter = c_void_p()
        _call("formatter_terminal_new", None, byref(formatter), self._handle, options)
        try:
            return _allocated("formatter_format_alloc", formatter)
        finally:
            _library.ghostty_formatter_free(formatter)


def _call(name: str, *arguments: Any) -> None:
    if result := getattr(_library, f"ghostty_{name}")(*arguments):
        raise GhosttyError(f"ghostty_{name} gave {result}")


def _allocated(name: str, subject: c_void_p) -> bytes:
    data, size = c_void_p(), c_size_t()
    _call(name, subject, None, byref(data), byref(size))
    try:
        return ctypes.string_at(data, size.value) if size.value else b""
    finally:
        _library.ghostty_free(None, data, size)
