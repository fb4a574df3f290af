"""What an egg would find in HOME, for `wt egg explain`. Nothing is made or copied."""

from __future__ import annotations

import os
from collections.abc import Iterator

from wt._mountinfo import MountTable
from wt._paths import state_dir
from wt.policy import toolchains
from wt.policy.model import Policy
from wt.sandbox import projects
from wt.sandbox.access import AccessMap
from wt.sandbox.agents import description as agents
from wt.sandbox.home import programs, settings, stores, variables


def describe(policy: Policy) -> Iterator[tuple[str, str]]:
    """Pairs of a subject and what holds for it."""
    yield from agents.describe(policy)
    if policy.unsandboxed or policy.jail:
        return
    access = AccessMap(policy, MountTable())
    is_own = access.at(policy.home) == "private"
    if is_own:
        kept = projects.find(os.path.realpath(state_dir()), policy.project)
        yield f"own:{policy.home}", f"this project's own, kept in {kept}/home; the real one is hidden"
    for path in sorted(access.empty):
        yield f"hidden:{path}", "unless a rule names it"
    if policy.project != policy.workspace:
        yield f"ro:{policy.project}", "the rest of the repository"
    trees = programs.show(policy, access, "")
    chosen = list(stores.choose(policy, access, trees))
    for path in sorted(trees.difference(store.path for store in chosen)):
        yield f"ro:{path}", "programs"
    for store in chosen:
        if store.is_programs:
            yield f"layered:{store.path}", "this project's programs, over yours"
        elif store.hosts:
            yield f"layered:{store.path}", f"this project's downloads, over those in {store.hosts}"
        else:
            yield f"own:{store.path}", "this project's own"
    host = dict(policy.toolchain_variables)
    for each in toolchains.ALL_SETTINGS:
        source = toolchains.locate(each.place, policy.home, host)
        if (is_own or source in access.denied) and settings.stamp(source, policy, access):
            yield f"copy:{source}", "the settings that hold no credential"
    for name in variables(policy, access):
        yield name, "a variable for a toolchain"
