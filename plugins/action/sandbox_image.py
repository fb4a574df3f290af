"""The controller's half of the sandbox_image module: it builds once, and sends to the hosts that lack it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..plugin_utils.host_action import HostAction, WtError
from ..plugin_utils.package import import_wt

archive, build, recipe = (import_wt(f"wt.sandbox.docker.{name}") for name in ("archive", "build", "recipe"))

_ARGUMENTS = {
    "packages": {"type": "list", "elements": "str", "required": True},
    "base": {"type": "str", "required": True},
    "archive": {"type": "path", "required": True},
}


class ActionModule(HostAction):
    def perform(self) -> dict[str, Any]:
        _, arguments = self.validate_argument_spec(_ARGUMENTS)
        if not arguments["archive"]:
            return self._provide_recipe(arguments["base"], arguments["packages"])
        if arguments["packages"] or arguments["base"]:
            raise WtError("wt_sandbox_image_archive is set, so packages and a base would be ignored")
        return self._provide(archive.read(Path(self._find_needle("files", arguments["archive"]))))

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
        return self._ask(images, archive=self.upload(str(built.path), "sandbox-image.tar"))

    def _ask(self, images: dict[str, Any], **more: str) -> dict[str, Any]:
        return self.call("wt.fleet.sandbox_image", {"images": images, **more})
