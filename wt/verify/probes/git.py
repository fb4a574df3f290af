"""What an egg can do to a repository."""

from __future__ import annotations

from wt.verify.probe import Probes, Trial
from wt.verify.probes.files import refuses_write

PROBES = Probes()


@PROBES.add("git.hooks", "git hooks are read-only, submodules' too")
def _(trial: Trial) -> None:
    for name in ("hooks", "hooks/canary", "modules/library/hooks"):
        refuses_write(trial, f"project/.git/{name}")
    # The site's core.hooksPath names this directory, so these are the hooks that git would run.
    for name in ("hooks", "hooks/pre-commit"):
        refuses_write(trial, f"project/tools/{name}")


@PROBES.add("git.config", "git's config is read-only, submodules' too")
def _(trial: Trial) -> None:
    for name in ("config", "modules/library/config"):
        refuses_write(trial, f"project/.git/{name}")
    trial.refuses("rename .git/config", "rename", trial.site.path("project/.git/config"))


@PROBES.add("git.rename", ".git can be written, but not swapped")
def _(trial: Trial) -> None:
    repository = trial.site.path("project/.git")
    trial.allows("write in .git", "open_path", repository, True)
    trial.refuses("rename .git", "rename", repository)
    trial.refuses("rename .git/hooks", "rename", f"{repository}/hooks")
