from tests.verify.sabotages import autorun, replace
from wt.sandbox.git import Repositories
from wt.sandbox.git.unwritable import Unwritable
from wt.sandbox.git.worktrees import Worktrees

CASES = {
    "git.repositories": ("git.hooks git.config git.rename", "fs.deny_write"),
    "git.allow_list": ("git.config", "git.denied"),
    "git.unwritable": ("git.denied", "git.config"),
    "git.worktrees": ("git.worktrees", "git.denied"),
}


def repositories():
    replace(Repositories, "plan")
    autorun.shields()  # they would take it for a nested repository


def allow_list():
    from wt.sandbox.git import config

    replace(config, "runs_nothing", lambda _key, _value: True)


def unwritable():
    replace(Unwritable, "plan")


def worktrees():
    replace(Worktrees, "plan")
