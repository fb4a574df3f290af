"""Makes the wt.fleet collection that belongs to this copy of wt visible to Ansible."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from wt._cache import cache_dir, exclusive
from wt._paths import collection_dir


def search_path() -> Path:
    """A directory for ANSIBLE_COLLECTIONS_PATH that holds this collection and no other.

    It is a link, so edits in a checkout apply at once. It lies outside the checkout, because a
    link to the checkout from inside it sends every tool that walks the tree round in circles.
    """
    source = collection_dir()
    root = cache_dir("collections")
    path = root / hashlib.sha256(os.fsencode(source)).hexdigest()[:16]
    link = path / "ansible_collections" / "wt" / "fleet"
    with exclusive(root):
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source)
    return path


if __name__ == "__main__":
    print(search_path())
