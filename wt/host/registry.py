"""Every control, in the order that a provision applies them."""

from __future__ import annotations

from .control import Control
from .io_uring import IoUring
from .local_ca import LocalCa

CONTROLS: tuple[Control, ...] = (IoUring(), LocalCa())
