"""What goes into the sandbox image, and the hash that says whether an image is still that."""

from __future__ import annotations

import hashlib
import json
import platform
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import yaml

from wt._errors import WtError
from wt._paths import collection_dir

SUITE = "trixie"
RECIPE_LABEL = "wt.recipe"
PACKAGES_LABEL = "wt.packages"
BASE_LABEL = "wt.base"

# Debian and Docker agree on these names.
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# Raise it when the same recipe would make another image.
_FORMAT = 1


def directory() -> Path:
    return Path(collection_dir(), "images", "sandbox")


@dataclass(frozen=True)
class Recipe:
    # An image reference with its digest, or "" for a Debian that mmdebstrap makes.
    base: str
    packages: tuple[str, ...]
    architecture: str

    @classmethod
    def choose(cls, base: str = "", extras: Iterable[str] = (), machine: str = "") -> Recipe:
        machine = machine or platform.machine()
        if machine not in ARCHITECTURES:
            raise WtError(f"there is no image for a {machine!r} machine", "use an x86_64 or aarch64 host")
        base = base.strip()
        if base and not re.fullmatch(r"([a-z0-9][\w./:-]*@)?sha256:[0-9a-f]{64}", base, re.ASCII):
            raise WtError(
                f"the base {base!r} is not pinned by a digest, so it could change without notice",
                "give NAME@sha256:DIGEST; `docker pull NAME` prints the digest",
            )
        lists = yaml.safe_load((directory() / "packages.yaml").read_bytes())
        packages = set(lists["always"])
        for name in (name for extra in extras for name in extra.replace(",", " ").split()):
            if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", name):
                raise WtError(
                    f"{name!r} is not a package name",
                    f"give {', '.join(lists['groups'])}, or the name of a Debian package",
                )
            packages.update(lists["groups"].get(name, [name]))
        return cls(base, tuple(sorted(packages)), ARCHITECTURES[machine])

    @property
    def digest(self) -> str:
        names = ["finish.sh", "Dockerfile"] if self.base else ["finish.sh"]
        scripts = [(directory() / name).read_text() for name in names]
        contents = [_FORMAT, self.base or SUITE, self.packages, self.architecture, scripts]
        return hashlib.sha256(json.dumps(contents).encode()).hexdigest()[:16]

    @property
    def labels(self) -> dict[str, str]:
        return {
            RECIPE_LABEL: self.digest,
            PACKAGES_LABEL: " ".join(self.packages),
            BASE_LABEL: self.base or f"mmdebstrap {SUITE}",
        }
