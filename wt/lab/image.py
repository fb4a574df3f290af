"""Builds a recipe with mmdebstrap, once. An image is a directory: disk, kernel, initrd and keys."""

from __future__ import annotations

import os
import shutil
import subprocess
import tarfile
from pathlib import Path

from wt._cache import cache_dir, exclusive
from wt._errors import WtError
from wt.lab import keys, tools
from wt.lab.progress import step
from wt.lab.recipe import SCRIPTS, Recipe, directory

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_KEYRING_FIX = "sudo apt-get update && sudo apt-get install debian-archive-keyring"


def ensure(recipe: Recipe) -> Path:
    home = cache_dir(f"lab/{recipe.suite}-{recipe.digest}")
    image = home / "image"
    if not image.exists():
        with step(f"building the image of {recipe}, which is then cached"), exclusive(home):
            if not image.exists():
                _build(recipe, image)
    return image


def _build(recipe: Recipe, image: Path) -> None:
    fakeroot = ["fakeroot"] if os.geteuid() else []
    tools.require("mmdebstrap", "mke2fs", *fakeroot)
    if not KEYRING.exists():
        raise WtError(f"Debian's packages cannot be verified without {KEYRING}", _KEYRING_FIX)
    work, log = image.with_name("unfinished"), image.with_name("build.log")
    shutil.rmtree(work, ignore_errors=True)
    log.unlink(missing_ok=True)
    work.mkdir(mode=0o700)
    try:
        keys.generate(work)
        _archive_recipe(work)
        bootstrap = [*mmdebstrap_command(), *_options(recipe), recipe.suite, "-"]
        pack = [*fakeroot, "sh", str(directory() / "pack.sh")]
        if not (
            tools.run_logged(bootstrap, cwd=work, log=log, stdout=work / "rootfs.tar")
            and tools.run_logged(pack, cwd=work, log=log)
        ):
            raise _failure(recipe, log)
        (work / "recipe.tar").unlink()
        work.rename(image)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _archive_recipe(work: Path) -> None:
    """mmdebstrap's hooks may run as a subordinate user, who cannot read our directories."""
    files = [directory() / name for name in SCRIPTS]
    files += [work / name for name in (keys.HOST, f"{keys.HOST}.pub", f"{keys.LOGIN}.pub")]
    with tarfile.open(work / "recipe.tar", "w", dereference=True) as archive:
        for file in files:
            archive.add(file, f"recipe/{file.name}", filter=_owned_by_root)


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    return member


def mmdebstrap_command() -> list[str]:
    """Use the least privilege that works here. Mounts stay in a namespace wherever there can be one."""
    # Keeps the kernel's package from making an initramfs that the guest would never use.
    mmdebstrap = ["env", "INITRD=No", "mmdebstrap"]
    if os.geteuid() == 0:
        return [*mmdebstrap, "--mode=unshare" if tools.succeeds("unshare", "-m", "true") else "--mode=root"]
    # Ubuntu lets the namespace be made and then refuses to mount in it, so try both.
    if tools.succeeds("unshare", "--map-auto", "--map-root-user", "--mount", "true"):
        return [*mmdebstrap, "--mode=unshare"]
    prompt = "This account cannot use user namespaces, so mmdebstrap needs sudo. Password for %p: "
    if tools.succeeds("sudo", "-n", "true") or (
        shutil.which("sudo") and subprocess.run(["sudo", "-p", prompt, "true"]).returncode == 0
    ):
        proxies = [f"{name}={os.environ[name]}" for name in ("http_proxy", "no_proxy") if name in os.environ]
        return ["sudo", "-n", "env", *proxies, *mmdebstrap[1:], "--mode=unshare"]
    raise WtError(
        "building a guest needs user namespaces with subordinate ids, or sudo, and this account has neither",
        "install uidmap and give the account a range in /etc/subuid and /etc/subgid, or use --image",
    )


def _options(recipe: Recipe) -> list[str]:
    return [
        "--variant=minbase",
        "--architectures=amd64",
        "--format=tar",
        f"--keyring={KEYRING}",
        f"--include={','.join(recipe.packages)}",
        '--aptopt=Acquire::Retries "3"',
        '--aptopt=Acquire::Languages "none"',
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{unread}/*" for unread in ("doc", "info", "locale", "man")),
        "--customize-hook=tar-in recipe.tar /root",
        '--customize-hook=chroot "$1" sh /root/recipe/customize.sh',
        '--customize-hook=rm -r "$1/root/recipe"',
    ]


def _failure(recipe: Recipe, log: Path) -> WtError:
    end = tools.tail(log)
    fix = f"read {log}"
    if "is not signed" in end:
        fix = f"this machine's Debian keyring is too old for {recipe.suite}: {_KEYRING_FIX}"
    return WtError(f"the image of {recipe} could not be built. Its log ends:\n{end}", fix)
