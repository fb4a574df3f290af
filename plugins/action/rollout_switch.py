"""Moves one host: stage and switch, then prove it over a new connection.

It is one task, so that no host's deadline runs while it waits for the others in its batch.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils.host.switch import release_of
from ..plugin_utils import generation, roost
from ..plugin_utils.host_action import WtError
from ..plugin_utils.package import import_wt
from ..plugin_utils.rollout import HostFailed, RolloutAction

_MIB = 1 << 20
_SPARE_BYTES = 32 * _MIB
# The archive, its files, and their compiled modules.
_BYTES_PER_ARCHIVED_BYTE = 8


class ActionModule(RolloutAction):
    _VALID_ARGS = frozenset({"survey", "id", "backwards", "deadline", "credentials", "secret"})

    def work(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        survey = generation.plain(arguments["survey"])
        order = {
            "id": str(arguments["id"]),
            "backwards": bool(arguments["backwards"]),
            "before": survey["current"],
            "after": survey["after"],
            "proof": survey["proof"],
            "seconds": int(arguments["deadline"]),
        }
        if not survey["pending"]:
            _require_room(survey)
            if order["backwards"]:
                _require_way_back(survey)
        if self._task.check_mode:
            return _planned(order, self.ask("plan", order=order))
        serial = self._begin(order, survey, arguments)
        try:
            self._reconnect()
            ended = self.ask("attend", serial=serial)["switch"]
        except (AnsibleError, HostFailed) as error:
            return _ending(
                "unconfirmed",
                f"it was switched, and then gave no proof over a new connection: {error}\n"
                f"Unless a rollout confirms it within {order['seconds']} s, it goes back by itself.",
            )
        for warning in ended["warnings"]:
            self._display.warning(warning)
        return _judge(order, ended)

    def _begin(self, order: dict[str, Any], survey: Mapping[str, Any], given: Mapping[str, Any]) -> int:
        delivery = {"order": order, "guard": generation.guard_archive()}
        if survey.get("credentials"):
            from ..plugin_utils.wing import prepare

            users = order["after"]["wing"]["users"]
            delivery["credentials"] = prepare({"users": users, "credentials": given["credentials"]})[1]
        if survey.get("secret"):
            delivery["secret"] = roost.secret(given["secret"])
        if survey.get("image") and not survey["pending"]:
            delivery["image"] = self._upload(survey["image"], "sandbox-image.tar")
        if survey["pending"] or release_of(order["after"]) in survey["installed"] or order["backwards"]:
            answer = self.ask("begin", **delivery)
            if "serial" in answer:
                return int(answer["serial"])
        uploaded = self._upload(survey["bundle"]["path"], "bundle.tar.gz")
        return int(
            self.ask("begin", **delivery, bundle=uploaded, sha256=survey["bundle"]["sha256"])["serial"]
        )

    def _upload(self, path: str, name: str) -> str:
        try:
            return self.upload(path, name)
        except AnsibleConnectionFailure:
            raise
        except (AnsibleError, OSError) as error:
            raise WtError(f"{name} could not be uploaded: {error}", "see whether that disk is full") from None

    def _reconnect(self) -> None:
        self._remove_tmp_path(self._connection._shell.tmpdir)
        if self._connection.transport != "local":
            self._connection.reset()


def _require_room(survey: Mapping[str, Any]) -> None:
    needed = _SPARE_BYTES
    if "bundle" in survey and release_of(survey["after"]) not in survey["installed"]:
        needed += Path(survey["bundle"]["path"]).stat().st_size * _BYTES_PER_ARCHIVED_BYTE
    releases, journal = survey["free"]
    image = Path(survey["image"]).stat().st_size if survey.get("image") else 0
    for (directory, free), least in ((releases, needed), (journal, _SPARE_BYTES + image)):
        if free < least:
            raise WtError(
                f"the disk is full: {directory} has {free // _MIB} MiB free, and needs {least // _MIB}",
                "free some space, and run the command again",
            )


def _require_way_back(survey: Mapping[str, Any]) -> None:
    if survey["rollout"]["after"] != survey["current"]:
        raise WtError(
            "it has been provisioned since that rollout, and going back would undo that too",
            "roll out the release and the inventory that you want",
        )
    if not survey["after"]:
        raise WtError(
            "that rollout was its first, so there is nothing to go back to", "use `wt fleet remove`"
        )


def _planned(order: Mapping[str, Any], planned: dict[str, Any]) -> dict[str, Any]:
    settings = import_wt("wt.fleet.rollout_plan").differences(order["before"], order["after"])
    return {**planned, "changed": True, "result": "planned", "msg": ", ".join(settings) or "drift"}


def _judge(order: Mapping[str, Any], ended: Mapping[str, Any]) -> dict[str, Any]:
    aborting = order["backwards"] and not ended["backwards"]
    if ended["state"] == "confirmed" and not aborting:
        return {"changed": True, "result": "switched", "changes": ended["changes"]}
    where = f"release {release_of(ended['before'])}" if ended["before"] else "a host without wt"
    problems = "\n".join(ended["problems"])
    if ended["state"] == "confirmed":
        return _ending("refused", "its pending switch was confirmed first\nfix: run the command again")
    if ended["state"] == "stuck":
        fix = "fix: see `wt fleet status`, and provision it"
        return _ending("stuck", f"{ended['reason']}\nIt could not go back to {where}:\n{problems}\n{fix}")
    if problems:
        return _ending(
            "reverted", f"{ended['reason']}\nIt went back to {where}, which fails too:\n{problems}"
        )
    if aborting:
        return {"changed": True, "result": "switched", "changes": []}
    verified = ", and was verified there" if ended["before"] else ""
    return _ending("reverted", f"{ended['reason']}\nIt went back to {where}{verified}.")


def _ending(result: str, message: str) -> dict[str, Any]:
    return {"failed": True, "result": result, "msg": message}
