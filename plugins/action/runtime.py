"""Checks the ceiling on the controller, and uploads a bundle only to a host that lacks its release."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import yaml

from ..plugin_utils.host_action import HostAction
from ..plugin_utils.package import import_wt

_VARIABLE = "wt_runtime_policy"


class ActionModule(HostAction):
    _VALID_ARGS = frozenset({"users", "policy", "user_namespaces", "extras", "source"})

    def perform(self) -> dict[str, Any]:
        arguments = {**self._task.args, "policy": ceiling_text(self._task.args.get("policy"))}
        extras = import_wt("wt.fleet.bundle").known_extras(arguments.pop("extras", ()))
        source = arguments.pop("source", "")

        def call(**more: str) -> dict[str, Any]:
            return self.call("wt.fleet.runtime", {**arguments, **more})

        host = call()
        if host.get("failed"):
            return host
        target = str(host["python"]), str(host["machine"])
        bundle = import_wt("wt.fleet.offline").obtain(source, *target, [*extras, *host["extras"]])
        if host["release"] == bundle.release:
            return host
        changed = False
        if bundle.release in host["installed"] or self._task.check_mode:
            result = call(release=bundle.release)
            # With no release in the result, the host's copy is damaged.
            if result.get("failed") or result["release"]:
                return result
            changed = result["changed"]
        uploaded = self.upload(str(bundle.path), "bundle.tar.gz")
        result = call(release=bundle.release, bundle=uploaded, sha256=bundle.sha256)
        return {**result, "changed": changed or result.get("changed", False)}


def ceiling_text(policy: object) -> str:
    """The file to install, or "" for none. A ceiling that wt would refuse never reaches a host."""
    if policy is None or policy == {} or (isinstance(policy, str) and not policy.strip()):
        return ""
    if isinstance(policy, str):
        text = str(policy)
    elif isinstance(policy, Mapping):
        # Through JSON, which sheds the types that Ansible wraps values in.
        text = yaml.safe_dump(json.loads(json.dumps(policy, default=str)))
    else:
        raise import_wt("wt").WtError(f"{_VARIABLE} is neither a mapping nor text", "see docs/roles.md")
    import_wt("wt.policy.ceiling").parse(text, _VARIABLE)
    return text
