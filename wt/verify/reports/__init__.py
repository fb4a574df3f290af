"""A report as a file. Each format is imported only when it is asked for."""

from __future__ import annotations

from importlib import import_module

from wt.verify.model import Report

FORMATS = ("json", "junit", "sarif", "html")


def render(format: str, report: Report) -> str:
    """The whole file, in ASCII, so that no locale or transport can change it."""
    text: str = import_module(f"{__name__}.{format}_report").render(report)
    return text
