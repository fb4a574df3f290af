"""Lists of names for the user, which an egg may have chosen."""

from __future__ import annotations

from wt._text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

_MOST_NAMES, _LONGEST_NAME = 12, 200


def listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return printable(", ".join(name[:_LONGEST_NAME] for name in sorted(names)[:_MOST_NAMES])) + more
