"""All that is decided outside the egg before it starts."""

from __future__ import annotations

from wt._record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.sandbox.layout import Layout
    from wt.sandbox.linux.limits import Limits
    from wt.sandbox.linux.terminal import Terminal


class Launch(Record):
    command: list[str]
    environment: dict[str, str]
    workspace: str
    layout: Layout
    limits: Limits
    ports: tuple[int, ...]
    uid: int
    gid: int
    terminal: Terminal
    had_terminal: bool
    in_foreground: bool
    signal_mask: set[int]
