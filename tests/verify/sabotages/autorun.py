from tests.verify.sabotages import replace
from wt.sandbox.autorun import Autorun, search, shield

CASES = {
    "autorun.shields": ("git.hooks autorun.git autorun.unseen", "git.config"),
    "autorun.named_paths": ("git.hooks autorun.git", "autorun.unseen autorun.new_settings"),
    "autorun.review": ("autorun.new_settings autorun.new_repository", "autorun.git autorun.unseen"),
}


def shields():
    replace(shield, "raise_shields", lambda *_: [])


def named_paths():
    """Protect .git/hooks, wherever the real hooks are."""
    replace(search, "_paths_in", lambda _: [])


def review():
    replace(Autorun, "attend")
