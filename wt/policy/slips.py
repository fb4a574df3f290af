"""What a path rule looks like when its writer meant something else, so that it would protect nothing.

Any of these could also be part of a real name. So such a rule stands if that file exists, and only then.
"""

from __future__ import annotations

import re

_NARROWING = ("deny", "deny-write", "deny-rename", "ro")
# The modes that it concerns, what gives it away, the problem and the fix.
_SLIPS = (
    (_NARROWING, r"\\", "holds a backslash", "put / between names, and write a space as it is"),
    (
        _NARROWING,
        r"#|;| //| /\*| -- | - | <-| \(.*\)$",
        "seems to end in a comment",
        "put a space and a # before a comment, outside any quotes",
    ),
    (
        _NARROWING,
        r"[{}]|,|\||(?<=.) [./~]",
        "seems to list several paths",
        "give each path a rule of its own",
    ),
    (_NARROWING, r"^\$|\$\(|`|%\w+%", "holds a variable", "write the path out; only ~ is expanded"),
    (
        _NARROWING,
        r"^[=!^<>]|^\w*:|:[./~]|%20|[\uff01-\uff5e\u301c\u2215\u2044]",
        "holds a sign that means nothing in a rule",
        "write MODE:PATH, with a plain path such as ./data or ~/data",
    ),
    (
        ("deny-write", "deny-rename", "ro"),
        r"\?|\[.+\]",
        "holds a wildcard, which only deny: takes",
        "name a file or directory; it covers all beneath it",
    ),
    (
        ("rw",),
        r"(?i)^(!|deny|ro\b)|\W(deny|ro)$",
        "would make a path writable, though it seems meant to protect one",
        "write deny:PATH or ro:PATH",
    ),
)


def find(mode: str, path: str) -> tuple[str, str, str] | None:
    """The file that must exist for the rule to mean what it says, and else the problem and its fix."""
    for modes, sign, problem, fix in _SLIPS:
        if mode in modes and (found := [*re.finditer(sign, path)]):
            rest_of_name = path[found[-1].end() :].partition("/")[0]
            return path[: found[-1].end()] + rest_of_name, problem, fix
    return None
