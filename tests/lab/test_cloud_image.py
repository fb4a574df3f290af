"""`--image`, on a disk that is made as a distribution makes its cloud image."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest

from wt import _mmdebstrap
from wt._cache import cache_dir
from wt.lab import tools

pytestmark = [pytest.mark.vm, pytest.mark.timeout(1800)]

SCRIPT = Path(__file__).with_name("cloud_disk.sh")
PACKAGES = ["cloud-init", "dbus", "grub-pc-bin", "linux-image-cloud-amd64", "openssh-server", "sudo"]
PACKAGES += ["e2fsprogs", "iproute2", "systemd-sysv", "udev"]
FINISH = (
    "unset INITRD; update-initramfs -c -k $(ls /lib/modules); systemctl enable systemd-networkd; "
    'grub-mkimage -O i386-pc -o /boot/core.img -p "(hd0,msdos1)/boot/grub" '
    "biosdisk part_msdos ext2 linux normal"
)


def build_cloud_image():
    digest = hashlib.sha256(repr((PACKAGES, FINISH, SCRIPT.read_bytes())).encode()).hexdigest()[:16]
    work = cache_dir(f"lab/test-cloud-{digest}")
    image, log = work / "cloud.qcow2", work / "build.log"
    if not image.exists():
        shutil.rmtree(work)
        work.mkdir()
        hook = f"--customize-hook=chroot \"$1\" sh -ec '{FINISH}'"
        bootstrap = [*_mmdebstrap.command(PACKAGES), hook, "trixie", "-"]
        assert tools.run_logged(bootstrap, cwd=work, log=log, stdout=work / "rootfs.tar"), tools.tail(log)
        pack = [*(["fakeroot"] if os.geteuid() else []), "sh", str(SCRIPT)]
        assert tools.run_logged(pack, cwd=work, log=log), tools.tail(log)
        tools.output("qemu-img", "convert", "-O", "qcow2", "cloud.raw", "part", cwd=work)
        (work / "cloud.raw").unlink()
        (work / "part").rename(image)
    return image


def test_cloud_init_gives_the_account_the_name_and_the_pinned_key(lab, cache, qemus):
    image = build_cloud_image()
    untouched = image.stat().st_mtime_ns
    lab("up", "cloudy", "--image", image)
    facts = lab("ssh", "cloudy", "--", "whoami; sudo -n whoami; hostname; cat /run/cloud-init/cloud-id")
    assert facts.stdout.split() == ["lab", "root", "cloudy", "nocloud"]

    lab("snapshot", "cloudy", "clean")
    lab("ssh", "cloudy", "--", "touch", "later")
    lab("restore", "cloudy", "clean")
    lab("ssh", "cloudy", "--", "test", "-e", "later", status=1)

    lab("down")
    assert (qemus(), image.stat().st_mtime_ns) == ([], untouched)
