"""Variables without which everyday tools fail in an egg. On the launch path."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.policy.model import Policy


def environment(policy: Policy) -> dict[str, str]:
    """A variable that the policy passes in wins over these."""
    defaults = {}
    if os.getuid() == 0:
        # Root's tar fails unless it can restore owners, and an egg has no other user to give a file to.
        defaults["TAR_OPTIONS"] = "--no-same-owner"
    return defaults
