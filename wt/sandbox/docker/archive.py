"""Image archives, as `docker load` reads them. One archive gives every host the same image."""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import tarfile
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from wt._errors import WtError
from wt.sandbox.docker.recipe import RECIPE_LABEL, Recipe

_MEDIA = "application/vnd.oci.image"
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_MOST_JSON_BYTES = 4 << 20


@dataclass(frozen=True)
class Archive:
    path: Path
    recipe: str
    architecture: str
    # What a daemon may call the image: the digest of its configuration or, where containerd stores
    # the images, that of its manifest.
    ids: tuple[str, ...]


def read(path: Path) -> Archive:
    try:
        with tarfile.open(path) as archive:
            (image,) = json.loads(_member(archive, "manifest.json"))
            encoded = _member(archive, image["Config"])
            has_index = "index.json" in archive.getnames()
            manifests = json.loads(_member(archive, "index.json"))["manifests"] if has_index else []
        config = json.loads(encoded)
        ids = (_digest(encoded), *(manifest["digest"] for manifest in manifests))
        return Archive(path, config["config"]["Labels"][RECIPE_LABEL], config["architecture"], ids)
    except (tarfile.TarError, EOFError, KeyError, TypeError, ValueError) as error:
        raise WtError(
            f"{path} is not a whole archive of one sandbox image",
            "make it with `wt image build --output FILE`",
        ) from error


def write(path: Path, root_tarball: IO[bytes], recipe: Recipe) -> None:
    """Wrap a root file system as an image of one layer. Unlike `docker import`, this fixes the id."""
    with tempfile.TemporaryFile(dir=path.parent) as layer, tarfile.open(path, "w") as archive:
        unpacked = hashlib.sha256()
        with gzip.GzipFile("", "wb", compresslevel=3, fileobj=layer, mtime=0) as compressor:
            while chunk := root_tarball.read(1 << 20):
                unpacked.update(chunk)
                compressor.write(chunk)
        config = {
            "architecture": recipe.architecture,
            "os": "linux",
            "created": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "config": {"Env": [f"PATH={_PATH}", "LANG=C.UTF-8"], "Cmd": ["bash"], "Labels": recipe.labels},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{unpacked.hexdigest()}"]},
        }
        layer_blob = _add_blob(archive, "layer.v1.tar+gzip", layer)
        config_blob = _add_blob(archive, "config.v1+json", _encoded(config))
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{_MEDIA}.manifest.v1+json",
            "config": config_blob,
            "layers": [layer_blob],
        }
        manifest_blob = _add_blob(archive, "manifest.v1+json", _encoded(manifest))
        _add(archive, "oci-layout", _encoded({"imageLayoutVersion": "1.0.0"}))
        _add(archive, "index.json", _encoded({"schemaVersion": 2, "manifests": [manifest_blob]}))
        # Docker's own image store reads this in place of the index. With no tag, a load replaces nothing.
        legacy = {"Config": _blob_name(config_blob), "RepoTags": None, "Layers": [_blob_name(layer_blob)]}
        _add(archive, "manifest.json", _encoded([legacy]))


def _add_blob(archive: tarfile.TarFile, media_type: str, content: Any) -> dict[str, Any]:
    content.seek(0)
    descriptor = {
        "mediaType": f"{_MEDIA}.{media_type}",
        "digest": "sha256:" + hashlib.file_digest(content, "sha256").hexdigest(),
        "size": content.seek(0, io.SEEK_END),
    }
    _add(archive, _blob_name(descriptor), content)
    return descriptor


def _add(archive: tarfile.TarFile, name: str, content: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)
    member.size = content.seek(0, io.SEEK_END)
    content.seek(0)
    archive.addfile(member, content)


def _blob_name(descriptor: dict[str, Any]) -> str:
    return "blobs/" + str(descriptor["digest"]).replace(":", "/")


def _encoded(value: object) -> io.BytesIO:
    return io.BytesIO(json.dumps(value).encode())


def _member(archive: tarfile.TarFile, name: str) -> bytes:
    file = archive.extractfile(name)
    return file.read(_MOST_JSON_BYTES) if file else b""


def _digest(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()
