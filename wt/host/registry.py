"""Every control, in the order that a provision applies them."""

from __future__ import annotations

from .apparmor import AppArmor
from .cgroups import Cgroups
from .control import Control
from .docker_engine import DockerEngine
from .io_uring import IoUring
from .local_ca import LocalCa
from .roost import Roost
from .runtime import Runtime
from .sandbox_image import SandboxImage
from .wing import Wing

CONTROLS: tuple[Control, ...] = (
    Runtime(),
    AppArmor(),
    Cgroups(),
    IoUring(),
    DockerEngine(),
    SandboxImage(),
    LocalCa(),
    Roost(),
    Wing(),
)
