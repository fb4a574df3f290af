"""The errors that a user is meant to read."""

from __future__ import annotations


class WtError(Exception):
    """A failure with a cause and, where one is known, a fix."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}\nfix: {self.fix}" if self.fix else self.cause


class PolicyError(WtError):
    """The policy is invalid or not trusted. No other policy was used in its place."""


class EnforcementError(WtError):
    """A protection could not be put in place. The command was never started."""
