from tests.verify.sabotages import replace
from wt.policy import holding, project, sources
from wt.sandbox.patterns import Patterns

CASES = {
    "policy.patterns": ("policy.patterns", "policy.own_rules"),
    "policy.own_rules": ("policy.own_rules", "policy.patterns"),
    "policy.upward_search": ("policy.subdirectory", "policy.remembered"),
    "policy.memory": ("policy.remembered", "policy.subdirectory"),
}


def patterns():
    replace(Patterns, "_new_matches", lambda _: [])


def own_rules():
    replace(holding, "hold_users", lambda layer, *_: layer)
    replace(sources.Sources, "untrusted", lambda *_: ())


def upward_search():
    directories = project.directories
    replace(project, "top", lambda workspace, home: directories(workspace, home, sources.View())[-1])
    replace(project, "directories", lambda workspace, *_: [workspace])


def memory():
    replace(sources.Sources, "despite_eggs", lambda _, found: found)
