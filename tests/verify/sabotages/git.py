from tests.verify.sabotages import replace
from wt.sandbox.git import Repositories

CASES = {"git.repositories": ("git.hooks git.config git.rename", "fs.deny_write")}


def repositories():
    replace(Repositories, "plan")
