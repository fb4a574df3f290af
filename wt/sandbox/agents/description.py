"""What is carried for an agent and what comes back, for `wt egg explain`. Nothing is made or copied."""

from __future__ import annotations

import os
from collections.abc import Iterator

from wt._paths import is_within
from wt.policy import profiles
from wt.policy.model import Policy
from wt.sandbox.agents.settings import named_settings


def describe(policy: Policy) -> Iterator[tuple[str, str]]:
    """Pairs of a subject and what holds for it, for the files that the host has."""
    if not policy.agent or policy.unsandboxed or policy.sealed:
        return
    home, environ = policy.home, {**os.environ, **dict(policy.environment)}
    denied = [rule.path for rule in policy.paths if rule.mode == "deny" and rule.origin.kind != "automatic"]
    for directory in profiles.find(policy.agent).directories:
        path = directory.locate(home, environ)
        if not any(rule.is_eggs_own and rule.path == path for rule in policy.paths):
            continue
        for kind, name, reason in _entries(directory, path):
            file = directory.file(name, home, environ)
            if os.path.exists(file) and not any(is_within(file, each) for each in denied):
                yield f"{kind}:{file}", reason
        if directory.conversations:
            yield f"both-ways:{path}", "this project's conversations, and no other's"


def _entries(directory: profiles.Directory, path: str) -> Iterator[tuple[str, str, str]]:
    for name in named_settings(directory, path):
        yield "copy", name, "no change comes back"
    for name in directory.mixed:
        yield "copy", name, "without other projects' entries; no change comes back"
    for name in directory.installed:
        yield "ro", name, "installed"
    for login in directory.logins:
        yield (
            "copy",
            login.name,
            f"a login; {'only refreshed tokens come' if login.renewed else 'no change comes'} back",
        )
