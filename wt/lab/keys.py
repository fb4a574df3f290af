"""The two key pairs of a guest: the one it proves itself with, and the one that logs in to it."""

from __future__ import annotations

from pathlib import Path

from wt.lab import tools

HOST = "host_key"
LOGIN = "login_key"


def generate(directory: Path) -> None:
    for name in (HOST, LOGIN):
        tools.output("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "wt-lab", "-f", name, cwd=directory)


def public(directory: Path, name: str) -> str:
    return (directory / f"{name}.pub").read_text().strip()
