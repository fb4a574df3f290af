"""Finds and starts a command the way a shell does, with a shell's exit statuses."""

from __future__ import annotations

import errno
import os

_NOT_EXECUTABLE = 126
_NOT_FOUND = 127


def locate(name: str, environment: dict[str, str]) -> str:
    """The absolute path that `name` stands for on the host, or ""."""
    for candidate in _candidates(name, environment):
        if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            return os.path.join(os.getcwd(), candidate)
    return ""


def replace_process(command: list[str], environment: dict[str, str]) -> tuple[int, str]:
    """Returns only if the command could not be started: with the exit status, and why."""
    name = command[0]
    failure = (_NOT_FOUND, f"{name}: command not found")
    for candidate in _candidates(name, environment):
        try:
            _exec(candidate, command, environment)
        except (FileNotFoundError, NotADirectoryError):
            if os.path.isfile(candidate):
                failure = (_NOT_FOUND, f"{name}: its interpreter or loader was not found")
        except OSError as error:
            if os.path.lexists(candidate):
                failure = (_NOT_EXECUTABLE, f"{name}: {error.strerror}")
    return failure


def shell_status(wait_status: int) -> int:
    return status_of(os.waitstatus_to_exitcode(wait_status))


def status_of(returncode: int) -> int:
    return returncode if returncode >= 0 else 128 - returncode


def _candidates(name: str, environment: dict[str, str]) -> list[str]:
    if not name or "/" in name:
        return [name] if name else []
    return [os.path.join(directory, name) for directory in environment.get("PATH", os.defpath).split(":")]


def _exec(path: str, command: list[str], environment: dict[str, str]) -> None:
    try:
        os.execve(path, command, environment)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        os.execve("/bin/sh", ["sh", path, *command[1:]], environment)  # a script without a #! line
