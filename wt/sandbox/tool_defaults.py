"""Variables without which everyday tools fail in an egg. On the launch path."""

from __future__ import annotations

import os

from wt._paths import is_within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.policy.model import Policy


def environment(policy: Policy) -> dict[str, str]:
    """A variable that the policy passes in wins over these."""
    defaults = {}
    npm_cache = os.path.join(policy.home, ".npm")
    opened = any(rule.mode == "rw" and is_within(npm_cache, rule.path) for rule in policy.paths)
    if not opened and "NPM_CONFIG_CACHE" not in dict(policy.environment):
        # Not ~/.npm itself, because npx on the host runs what it finds there.
        defaults["npm_config_cache"] = os.path.join(policy.home, ".cache/npm-in-eggs")
    if os.getuid() == 0:
        # Root's tar fails unless it can restore owners, and an egg has no other user to give a file to.
        defaults["TAR_OPTIONS"] = "--no-same-owner"
    return defaults
