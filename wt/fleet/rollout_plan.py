"""Decides, from what each host reported, which hosts a rollout or a rollback moves, and in what batches."""

from __future__ import annotations

import hashlib
import itertools
import json
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wt._cache import cache_dir
from wt._errors import WtError

Survey = Mapping[str, Any]

_SHORTEST_DEADLINE, _LONGEST_DEADLINE = 10, 3 * 3600


@dataclass(frozen=True)
class Plan:
    id: str
    #: The first is the canary.
    batches: list[list[str]]
    budget: int
    #: Host -> why it is not moved.
    left: dict[str, str]


def make(surveys: Mapping[str, Survey], *, backwards: bool, sizes: Sequence[object], budget: object) -> Plan:
    """The surveys are in the inventory's order."""
    id, left = _choose_rollback(surveys) if backwards else _choose_rollout(surveys)
    moving = sorted((name for name in surveys if name not in left), key=lambda name: _turn(surveys[name]))
    return Plan(id, _batches(moving, sizes), _count(budget, len(moving), "wt_rollout_failure_budget"), left)


def remember(id: str) -> None:
    """That this controller made the rollout."""
    _receipt(id).touch()


def _receipt(id: str) -> Path:
    return cache_dir("rollouts") / hashlib.sha256(id.encode()).hexdigest()


def deadline(value: object) -> int:
    text = str(value).strip()
    if not (text.isdecimal() and _SHORTEST_DEADLINE <= int(text) <= _LONGEST_DEADLINE):
        raise WtError(
            f"wt_rollout_deadline is {value!r}",
            f"give seconds, from {_SHORTEST_DEADLINE} to {_LONGEST_DEADLINE}",
        )
    return int(text)


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    """Each differing setting's new value, by CONTROL.KEY. A control that comes or goes is one entry."""
    found: dict[str, Any] = {name: name in after for name in before.keys() ^ after.keys()}
    for name in before.keys() & after.keys():
        for key in before[name].keys() | after[name].keys():
            if before[name].get(key) != after[name].get(key):
                found[f"{name}.{key}"] = after[name].get(key)
    return dict(sorted(found.items()))


def _turn(survey: Survey) -> tuple[bool, bool]:
    """A pending switch goes first, as its deadline is running. Mere drift goes last: it tries no change."""
    return not survey["pending"], survey["after"] == survey["current"]


def _choose_rollout(surveys: Mapping[str, Survey]) -> tuple[str, dict[str, str]]:
    left = {name: "nothing to change" for name, survey in surveys.items() if not survey["changing"]}
    latest = {name: last for name, survey in surveys.items() if (last := _latest(survey))}
    newest = max((last["id"] for last in latest.values()), default="")
    reached = {name: last for name, last in latest.items() if last["id"] == newest}
    begun = {part for last in reached.values() for part in _parts(last["before"], last["after"])}
    wanted = {part for survey in surveys.values() for part in _parts(survey["current"], survey["after"])}
    # The newest rollout keeps its id if this one carries its change further, and asks no more of its hosts.
    if begun & wanted and all(last["after"] == surveys[name]["after"] for name, last in reached.items()):
        return newest, left
    now = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(2)}"
    # It has to sort last, also if this controller's clock is behind another's.
    return max(now, f"{newest}+"), left


def _parts(before: Mapping[str, Any], after: Mapping[str, Any]) -> set[str]:
    """A release counts without its id, which differs with the host's Python and architecture."""
    changed = differences(before, after).items()
    return {
        key if key == "runtime.release" else json.dumps([key, value], sort_keys=True)
        for key, value in changed
    }


def _choose_rollback(surveys: Mapping[str, Survey]) -> tuple[str, dict[str, str]]:
    """Only the newest rollout is undone, so a host that it never reached is not sent further back."""
    latest = {name: last for name, survey in surveys.items() if (last := _latest(survey))}
    newest = max((last["id"] for last in latest.values()), default="")
    # One change that was rolled out in parts, with --limit, counts as one rollout.
    changes = {_change(last) for last in latest.values() if last["id"] == newest}
    left = {}
    for name in surveys:
        if name not in latest:
            left[name] = "no rollout to undo"
        elif latest[name]["id"] != newest and _change(latest[name]) not in changes:
            if not latest[name]["undone"] and not _receipt(newest).exists():
                # Otherwise one host could keep all others on a bad release, by making up a newer rollout.
                claimants = ", ".join([other for other in latest if latest[other]["id"] == newest][:10])
                raise WtError(
                    f"only the word of {claimants} makes {newest} the newest rollout, and this controller "
                    f"did not make it; {name} would stay on {latest[name]['id']}",
                    "choose the hosts of the rollout that you mean with --limit",
                )
            left[name] = f"rollout {newest} did not change it"
        elif latest[name]["undone"]:
            left[name] = "already rolled back"
    return newest, left


def _latest(survey: Survey) -> Mapping[str, Any] | None:
    pending = survey["pending"]
    if pending and not pending["backwards"]:
        return {"id": pending["id"], "before": survey["current"], "after": pending["after"], "undone": False}
    last: Mapping[str, Any] | None = survey["rollout"]
    return last


def _change(rollout: Mapping[str, Any]) -> str:
    return json.dumps(differences(rollout["before"], rollout["after"]), sort_keys=True)


def _batches(hosts: Sequence[str], sizes: Sequence[object]) -> list[list[str]]:
    if not sizes or any(not _count(size, 100, "wt_rollout_batches") for size in sizes):
        raise WtError("wt_rollout_batches has no size, or a size of 0", "write, for example, [1, 5, 25%]")
    counts = [max(1, _count(size, len(hosts), "wt_rollout_batches")) for size in sizes]
    remaining = iter(hosts)
    taken = (
        list(itertools.islice(remaining, count))
        for count in itertools.chain(counts, itertools.repeat(counts[-1]))
    )
    return list(itertools.takewhile(bool, taken))


def _count(value: object, hosts: int, variable: str) -> int:
    """A percentage is rounded down."""
    parts = re.fullmatch(r"\s*([0-9]{1,6})\s*(%?)\s*", str(value))
    if not parts or (parts[2] and int(parts[1]) > 100):
        raise WtError(f"{variable} has {value!r}", "give a number of hosts, or a percentage such as 10%")
    return int(parts[1]) * hosts // 100 if parts[2] else int(parts[1])
