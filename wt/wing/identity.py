"""The state directory, and the two ids that are written into it once."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import stat
import tempfile

from wt._errors import WtError
from wt.access import private
from wt.policy import syntax
from wt.policy.nodes import Invalid, Node, refusing


def claim(state_dir: str) -> None:
    os.makedirs(state_dir, 0o700, exist_ok=True)
    if os.stat(state_dir).st_uid != os.geteuid():
        raise WtError(f"{state_dir} belongs to another user", "run this as that user, or set WINGTHING_DIR")
    if os.stat(state_dir).st_mode & stat.S_ISVTX:
        raise WtError(f"{state_dir} is shared by every user", "set WINGTHING_DIR to a directory inside it")
    os.chmod(state_dir, 0o700)


def owner(state_dir: str) -> str:
    """A damaged file is an error and is never replaced: a new id would orphan the owner's sessions."""
    path = os.path.join(state_dir, "local-owner.yaml")
    _create(path, f"id: local-{secrets.token_hex(16)}\n")
    with refusing(path):
        found = syntax.parse(private.read(path) or b"").fields(("id", "relay_bindings")).get("id")
        if found is None:
            raise Invalid(Node(None, 0), "has no id", "restore the file, or remove it to get a new owner")
        return found.text()


def wing_id(state_dir: str) -> str:
    path = os.path.join(state_dir, "wing-id")
    _create(path, secrets.token_hex(12) + "\n")
    found = (private.read(path, forbidden_mode=0o002) or b"").strip()
    if not re.fullmatch(rb"[0-9a-f]{24}", found):
        raise WtError(f"{path} does not hold 24 hex digits", "restore it, or remove it to get a new id")
    return found.decode()


def _create(path: str, content: str) -> None:
    """Whole or not at all, and only the first of several writers wins."""
    if os.path.lexists(path):
        return
    with tempfile.NamedTemporaryFile("w", dir=os.path.dirname(path)) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
        with contextlib.suppress(FileExistsError):
            os.link(draft.name, path)
