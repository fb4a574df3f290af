"""Brings a host to a control's settings. The roles and `wt doctor --fix` both come through here."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import platforms
from .control import Control, Requirement, Resource
from .journal import Journal
from .system import Host, Missing, Refusal


@dataclass(frozen=True)
class Change:
    subject: str
    reason: str
    before: str
    after: str


@dataclass
class Outcome:
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: Finding id -> why it does not apply to this host.
    inapplicable: dict[str, str] = field(default_factory=dict)
    restart_required: bool = False


def converge(
    host: Host,
    control: Control,
    settings: Mapping[str, Any],
    *,
    check: bool = False,
    outcome: Outcome | None = None,
) -> Outcome:
    """Apply the settings, or with check only list the changes.

    Pass an outcome to learn what had changed when a Refusal is raised.
    """
    outcome = outcome or Outcome()
    platforms.require_supported(host)
    _Run(host, control, settings, check, outcome).run()
    return outcome


class _Run:
    def __init__(
        self, host: Host, control: Control, settings: Mapping[str, Any], check: bool, outcome: Outcome
    ) -> None:
        self._host = host
        self._control = control
        self._settings = settings
        self._check = check
        self._outcome = outcome
        self._journal = Journal(host)
        self._settled: set[tuple[str, str]] = set()

    def run(self) -> None:
        requirements = self._plan()
        with contextlib.ExitStack() as stack:
            if not self._check:
                stack.enter_context(self._journal.locked())
                stack.enter_context(self._journal.generation(self._control.name, self._settings))
            while not self._apply(requirements):
                requirements = self._plan()
            self._restore_the_rest()
        self._outcome.inapplicable.update({r.id: r.inapplicable for r in requirements if r.inapplicable})

    def _plan(self) -> Sequence[Requirement]:
        requirements = self._control.requirements(self._host, self._settings)
        for requirement in requirements:
            if self._check and isinstance(requirement.obstacle, Missing):
                self._warn(requirement.obstacle.cause)
            elif requirement.obstacle:
                raise requirement.obstacle
            self._warn(requirement.warning)
        return requirements

    def _apply(self, requirements: Sequence[Requirement]) -> bool:
        """False if it stopped early because the requirements have to be worked out again."""
        for requirement in requirements:
            for resource in requirement.resources:
                if (resource.kind, resource.name) not in self._settled:
                    self._settled.add((resource.kind, resource.name))
                    if self._settle(resource) and resource.replans and not self._check:
                        return False
        return True

    def _restore_the_rest(self) -> None:
        for original in self._journal.originals(self._control.name):
            if (original.kind, original.name) not in self._settled:
                self._settle(original)
                if not self._check:
                    self._journal.forget(self._control.name, original)

    def _settle(self, resource: Resource) -> bool:
        """Whether it needed a change."""
        found = resource.read(self._host)
        if resource.holds(found):
            return False
        change = Change(
            resource.name, resource.describe(found), resource.show(found), resource.show(resource.wanted)
        )
        if self._check:
            self._outcome.changes.append(change)
            return True
        self._journal.remember(self._control.name, resource, found)
        resource.write(self._host)
        self._outcome.changes.append(change)
        self._read_back(resource)
        return True

    def _read_back(self, resource: Resource) -> None:
        found = resource.read(self._host)
        if resource.holds(found):
            return
        if not resource.restart_advice():
            raise Refusal(f"a change did not take effect: {resource.describe(found)}")
        self._outcome.restart_required = True
        self._warn(f"{resource.describe(found)}: {resource.restart_advice()}")

    def _warn(self, warning: str) -> None:
        if warning and warning not in self._outcome.warnings:
            self._outcome.warnings.append(warning)
