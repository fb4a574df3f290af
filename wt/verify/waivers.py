"""Reads the file of failures that someone has decided to accept for a while."""

from __future__ import annotations

import re
from collections.abc import Collection
from datetime import UTC, date, datetime

import yaml

from wt._errors import WtError
from wt.verify.model import Waiver
from wt.verify.selection import no_such_check

MAX_BYTES = 256 << 10
_FIELDS = ("id", "reason", "expires")
_FORM = 'write a list of entries such as: - {id: limits.cgroup, reason: "...", expires: 2027-03-31}'


def read(path: str, known_ids: Collection[str]) -> list[Waiver]:
    """`-` is standard input."""
    is_stdin = path == "-"
    with open(0 if is_stdin else path, "rb", closefd=not is_stdin) as file:
        return parse(file.read(MAX_BYTES + 1), "stdin" if is_stdin else path, known_ids)


def parse(content: bytes, source: str, known_ids: Collection[str]) -> list[Waiver]:
    if len(content) > MAX_BYTES:
        raise WtError(f"{source}: a file of waivers is limited to {MAX_BYTES >> 10} KiB", _FORM)
    try:
        # Nodes keep their lines, leave scalars as text, and do not expand aliases.
        root = yaml.compose(content, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise WtError(f"{source}:{line}: this is not valid YAML: {error.problem}", _FORM) from None
    except yaml.YAMLError:
        raise WtError(
            f"{source} is not UTF-8 text, or holds a control character", "save it as UTF-8"
        ) from None
    except RecursionError:
        raise WtError(f"{source} is nested too deeply", _FORM) from None
    if root is None or not root.value:
        return []
    if not isinstance(root, yaml.SequenceNode):
        raise WtError(f"{source}: this is not a list of waivers", _FORM)

    waivers: dict[str, Waiver] = {}
    for entry in root.value:
        try:
            waiver = _waiver(_fields(entry), known_ids)
            if waiver.id in waivers:
                raise WtError(f"{waiver.id} is waived twice", "keep one of the two")
        except WtError as error:
            raise WtError(f"{source}:{entry.start_mark.line + 1}: {error.cause}", error.fix) from None
        waivers[waiver.id] = waiver
    return list(waivers.values())


def _fields(entry: yaml.Node) -> dict[str, str]:
    if not isinstance(entry, yaml.MappingNode):
        raise WtError("a waiver needs an id, a reason and an expiry date", _FORM)
    fields = {}
    for key, value in entry.value:
        if not isinstance(key, yaml.ScalarNode) or not isinstance(value, yaml.ScalarNode):
            raise WtError("each key of a waiver takes one value", _FORM)
        if key.value not in _FIELDS or key.value in fields:
            problem = "is given twice" if key.value in fields else "is not a key of a waiver"
            raise WtError(f"{key.value[:40]!r} {problem}", "give id, reason and expires, once each")
        fields[key.value] = "" if value.tag.endswith(":null") else " ".join(value.value.split())
    for name in _FIELDS:
        if not fields.get(name):
            raise WtError(f"this waiver has no {name!r}", _FORM)
    return fields


def _waiver(fields: dict[str, str], known_ids: Collection[str]) -> Waiver:
    id = fields["id"]
    # The checks of a project's policy exist only when that policy is given.
    if id not in known_ids and not id.startswith("config."):
        raise WtError(f"there is no check {id[:80]!r}", no_such_check(id[:80], known_ids))
    # Year first only: 01/02/2027 is two different days.
    parts = re.fullmatch(r"([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})", fields["expires"])
    try:
        if not parts:
            raise ValueError
        expires = date(*map(int, parts.groups()))
    except ValueError:
        raise WtError(f"{fields['expires'][:40]!r} is not a date", "write it as YYYY-MM-DD") from None
    return Waiver(id, fields["reason"], expires, expired=expires < datetime.now(UTC).date())
