"""Finds the detach keys, Ctrl+B then Q, in what a person types. Ctrl+B twice sends one."""

from __future__ import annotations

import re

# Agents switch terminals to the kitty or xterm keyboard protocols, which spell these keys differently.
_PREFIX = re.compile(rb"\x02|\x1b\[98(?::\d*)*;(?:5|69|133|197)(?::[12])?u|\x1b\[27;5;98~")
_QUIT = re.compile(rb"[qQ]|\x1b\[113(?:[:;]\d*)*u")
# The release of any key, and the press of a modifier.
_NOT_A_KEY = re.compile(rb"\x1b\[(?:\d+(?::\d*)*;\d+:3|574[45]\d(?:[:;]\d*)*)u")


class DetachKeys:
    def __init__(self) -> None:
        self._held = b""
        self.detached = False

    def filter(self, typed: bytes) -> bytes:
        """What the command should get."""
        passed = b""
        while typed:
            if not self._held:
                found = _PREFIX.search(typed)
                if found is None:
                    return passed + typed
                passed, self._held, typed = passed + typed[: found.start()], found[0], typed[found.end() :]
            elif found := _NOT_A_KEY.match(typed):
                typed = typed[found.end() :]
            elif _QUIT.match(typed):
                self.detached = True
                break
            else:
                found = _PREFIX.match(typed)
                passed, self._held, typed = passed + self._held, b"", typed[found.end() if found else 0 :]
        return passed
