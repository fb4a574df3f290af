"""Asks a host where it stands, and works out the generation that it should move to. It changes nothing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..plugin_utils import generation
from ..plugin_utils.host_action import WtError
from ..plugin_utils.rollout import RolloutAction

# The rest of a survey names files to upload, which a host must not choose.
_FROM_HOST = (
    "python",
    "machine",
    "installed",
    "images",
    "free",
    "current",
    "pending",
    "rollout",
    "credentials",
    "secret",
)


class ActionModule(RolloutAction):
    _VALID_ARGS = frozenset({"roles", "proof"})

    def work(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        proof = generation.proof(arguments["proof"])
        if arguments["roles"]:
            survey = self._forwards(arguments["roles"], proof)
        else:
            host = self._survey()
            survey = {**host, "after": _way_back(host), "credentials": False, "secret": False}
        return {"changed": False, "survey": {**survey, "proof": proof}}

    def _survey(self, **arguments: str) -> dict[str, Any]:
        said = generation.plain(self.ask("survey", **arguments)["host"])
        return {key: said[key] for key in _FROM_HOST}

    def _forwards(self, roles: Mapping[str, Any], proof: dict[str, Any]) -> dict[str, Any]:
        settings, secrets = generation.describe(roles)
        host = self._survey(**secrets)
        bundle = generation.bundle(roles["runtime"], host)
        settings["runtime"]["release"] = bundle.release
        if "wing" in settings:
            settings["wing"]["credentials"] = host["credentials"]
        if "roost" in settings:
            settings["roost"]["credentials"] = host["secret"]
        image = ""
        if roles["sandbox_image"] is not None:
            settings["sandbox_image"], image = generation.image(
                roles["sandbox_image"], host, self._find, check=self._task.check_mode
            )
        after = {**host["current"], **settings}
        if host["pending"] and host["pending"]["after"] != after:
            cause, _, fix = host["pending"]["busy"].partition("\nfix: ")
            raise WtError(cause, fix)
        changing = bool(host["pending"]) or after != host["current"]
        return {
            **host,
            "after": after,
            "changing": changing or self._has_drifted(after, proof),
            "bundle": {"path": str(bundle.path), "sha256": bundle.sha256},
            "image": image,
            **{name: bool(value) for name, value in secrets.items()},
        }

    def _has_drifted(self, settings: dict[str, Any], proof: dict[str, Any]) -> bool:
        order = {
            "id": "",
            "backwards": False,
            "before": settings,
            "after": settings,
            "proof": proof,
            "seconds": 0,
        }
        return bool(self.ask("plan", order=order)["changes"])

    def _find(self, name: str) -> str:
        return str(self._find_needle("files", name))


def _way_back(host: Mapping[str, Any]) -> dict[str, Any]:
    if pending := host["pending"]:
        return dict(pending["after"] if pending["backwards"] else host["current"])
    return dict(host["rollout"]["before"] if host["rollout"] else host["current"])
