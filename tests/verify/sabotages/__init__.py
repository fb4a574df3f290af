"""Layers to take out, by subject. Each module's CASES maps layers to (checks that fail, checks that pass)."""


def nothing(*_arguments, **_keywords):
    pass


def replace(owner, name, replacement=nothing):
    getattr(owner, name)  # a step that was renamed must not pass for one that was taken out
    setattr(owner, name, replacement)
