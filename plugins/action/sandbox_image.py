"""The controller's half of the sandbox_image module: it builds once, and sends to the hosts that lack it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from ..plugin_utils.package import import_wt

WtError = import_wt("wt").WtError
archive, build, recipe = (import_wt(f"wt.sandbox.docker.{name}") for name in ("archive", "build", "recipe"))

_ARGUMENTS = {
    "packages": {"type": "list", "elements": "str", "required": True},
    "base": {"type": "str", "required": True},
    "archive": {"type": "path", "required": True},
}


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._variables = task_vars
        _, arguments = self.validate_argument_spec(_ARGUMENTS)
        try:
            if arguments["archive"]:
                if arguments["packages"] or arguments["base"]:
                    raise WtError("wt_sandbox_image_archive is set, so packages and a base would be ignored")
                return self._provide(archive.read(Path(self._find_needle("files", arguments["archive"]))))
            return self._provide_recipe(arguments["base"], arguments["packages"])
        except (WtError, OSError) as error:
            raise AnsibleActionFail(str(error)) from None
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _provide_recipe(self, base: str, packages: list[str]) -> dict[str, Any]:
        recipes = {machine: recipe.Recipe.choose(base, packages, machine) for machine in recipe.ARCHITECTURES}
        result = self._ask({machine: {"recipe": each.digest} for machine, each in recipes.items()})
        if "lacks_image_for" not in result:
            return result
        return self._provide(build.build(recipes[result["lacks_image_for"]]))

    def _provide(self, built: archive.Archive) -> dict[str, Any]:
        image = {"recipe": built.recipe, "ids": list(built.ids)}
        images = {
            machine: image for machine, name in recipe.ARCHITECTURES.items() if name == built.architecture
        }
        result = self._ask(images)
        if "lacks_image_for" not in result:
            return result
        if result["lacks_image_for"] not in images:
            raise WtError(
                f"{built.path} is for {built.architecture}, and this host is {result['lacks_image_for']}"
            )
        directory = self._connection._shell.tmpdir or self._make_tmp_path()
        remote = self._connection._shell.join_path(directory, "sandbox-image.tar")
        self._transfer_file(str(built.path), remote)
        return self._ask(images, archive=remote)

    def _ask(self, images: dict[str, Any], **more: str) -> dict[str, Any]:
        arguments = {"images": images, **more}
        return self._execute_module("wt.fleet.sandbox_image", arguments, task_vars=self._variables)
