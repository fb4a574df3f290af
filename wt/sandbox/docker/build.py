"""Builds a recipe into an archive, once: archives are cached under the recipe's hash."""

from __future__ import annotations

import shlex
import subprocess
from pathlib import Path

from wt import _mmdebstrap
from wt._cache import cache_dir, exclusive
from wt._errors import WtError
from wt._text import tell
from wt.sandbox.docker import archive
from wt.sandbox.docker.archive import Archive
from wt.sandbox.docker.recipe import SUITE, Recipe, directory

_LOG_LINES_SHOWN = 15


def build(recipe: Recipe, *, again: bool = False) -> Archive:
    home = cache_dir(f"sandbox-image/{recipe.digest}")
    path, unfinished, log = home / "image.tar", home / "unfinished.tar", home / "build.log"
    with exclusive(home):
        if again or not path.exists():
            tell(f"building the sandbox image, which takes a few minutes; follow it in {log}")
            try:
                (_on_base if recipe.base else _from_scratch)(recipe, unfinished, log)
                unfinished.rename(path)
            finally:
                unfinished.unlink(missing_ok=True)
        return archive.read(path)


def _from_scratch(recipe: Recipe, target: Path, log: Path) -> None:
    # A hook may run as a subordinate user who cannot read our files, so the script goes as an argument.
    finish = shlex.quote((directory() / "finish.sh").read_text())
    command = [
        *_mmdebstrap.command(recipe.packages),
        f"--architectures={recipe.architecture}",
        f'--customize-hook=chroot "$1" sh -c {finish}',
        # mmdebstrap copies both from the machine that builds.
        '--customize-hook=rm -f "$1/etc/hostname" "$1/etc/resolv.conf"',
        SUITE,
        "-",
    ]
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            command, cwd="/", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, umask=0o022
        ) as process,
    ):
        assert process.stdout is not None
        archive.write(target, process.stdout, recipe)
    if process.returncode:
        raise _failure(log)


def _on_base(recipe: Recipe, target: Path, log: Path) -> None:
    from wt.sandbox.docker.daemon import Daemon

    image = ""
    with Daemon() as daemon, daemon.asking("build the image"), log.open("w") as file:
        for event in daemon.api.build(
            path=str(directory()),
            buildargs={"BASE": recipe.base, "PACKAGES": " ".join(recipe.packages)},
            labels=recipe.labels,
            platform=f"linux/{recipe.architecture}",
            nocache=True,
            forcerm=True,
            rm=True,
            decode=True,
        ):
            print(event.get("stream", event.get("error", "")), end="", file=file, flush=True)
            if "error" in event:
                raise _failure(log)
            image = event.get("aux", {}).get("ID", image)
        with target.open("wb") as saved:
            saved.writelines(daemon.api.get_image(image))


def _failure(log: Path) -> WtError:
    lines = [line for line in log.read_text(errors="replace").splitlines() if line.strip()]
    end = "\n".join(lines[-_LOG_LINES_SHOWN:])
    fix = _mmdebstrap.KEYRING_FIX if "is not signed" in end else f"read {log}"
    return WtError(f"the sandbox image could not be built. Its log ends:\n{end}", fix)
