"""Makes a VM from the user's own cloud image, which cloud-init sets up. The image is only read."""

from __future__ import annotations

import json
import secrets
from pathlib import Path

from wt._errors import WtError
from wt.lab import guest, keys, qemu, ssh, tools
from wt.lab.progress import step
from wt.lab.vm import ACCOUNT, Vm

_LEAST_DISK_BYTES = 16 << 30
_BOOT_SIGNATURE = b"\x55\xaa"


def inspect(image: Path) -> tuple[str, int]:
    """The image's format and virtual size."""
    if not image.is_file():
        raise WtError(f"there is no image file {image}", "give --image a qcow2 or raw disk on this machine")
    info = json.loads(tools.output("qemu-img", "info", "--output=json", image))
    flatten = "make a standalone copy, if you trust it: qemu-img convert -O qcow2 IMAGE COPY"
    if info["format"] not in ("qcow2", "raw"):
        raise WtError(f"{image} is in the {info['format']} format, and not qcow2 or raw", flatten)
    # Either would let a downloaded image show any file of this machine to the guest.
    if "backing-filename" in info or "data-file" in info.get("format-specific", {}).get("data", {}):
        raise WtError(f"{image} takes its data from another file", flatten)
    if info["format"] == "raw":
        with image.open("rb") as file:
            if not file.read(512).endswith(_BOOT_SIGNATURE):
                raise WtError(
                    f"{image} is not a bootable disk",
                    "unpack it if it is compressed or an archive, and check that the download is whole",
                )
    return info["format"], info["virtual-size"]


def create(vm: Vm, image: Path) -> None:
    disk_format, size = inspect(image)
    (vm.directory / "base").symlink_to(image)
    overlay = ["-f", "qcow2", "-F", disk_format, "-b", "base", qemu.DISK, str(max(size, _LEAST_DISK_BYTES))]
    tools.output("qemu-img", "create", *overlay, cwd=vm.directory)
    keys.generate(vm.directory)
    write_seed(vm)
    with step(f"booting {vm.name} from {image.name} with {qemu.ACCELERATORS[vm.accelerator]}"):
        qemu.start(vm)
        ssh.configure(vm, vm.directory)
        guest.await_boot(vm)


def write_seed(vm: Vm) -> None:
    """A NoCloud volume. JSON is YAML, and leaves no name open to a second reading."""
    account = {
        "name": ACCOUNT,
        "shell": "/bin/bash",
        "sudo": "ALL=(ALL:ALL) NOPASSWD: ALL",
        "ssh_authorized_keys": [keys.public(vm.directory, keys.LOGIN)],
    }
    user_data = {
        "users": [account],
        "manage_etc_hosts": "localhost",
        "ssh_pwauth": False,
        "ssh_keys": {
            "ed25519_private": (vm.directory / keys.HOST).read_text(),
            "ed25519_public": keys.public(vm.directory, keys.HOST),
        },
    }
    meta_data = {"instance-id": f"wt-{secrets.token_hex(8)}", "local-hostname": vm.name}
    (vm.directory / "user-data").write_text(f"#cloud-config\n{json.dumps(user_data)}\n")
    (vm.directory / "meta-data").write_text(json.dumps(meta_data))
    volume = [
        "-quiet",
        "-volid",
        "cidata",
        "-joliet",
        "-rock",
        "-output",
        qemu.SEED,
        "user-data",
        "meta-data",
    ]
    tools.output("xorriso", "-as", "mkisofs", *volume, cwd=vm.directory)
