"""What came back from one host."""

from __future__ import annotations

from dataclasses import dataclass

from wt._errors import WtError

# A report is some tens of kilobytes for each account.
MOST_BYTES = 4 << 20
HOST_KEY = WtError(
    "the host's key is unknown, has changed or is revoked",
    "compare the host's key with a copy that you trust, then put it in known_hosts",
)
TOO_MUCH = WtError(f"the host sent more than {MOST_BYTES >> 20} MiB", "log in, and see what it prints")
SUDO_FIX = "give the password with -K or --become-password-file"


def too_slow(seconds: float) -> WtError:
    return WtError(f"no answer within {seconds:g} s", "log in to see what holds it up, or raise --timeout")


@dataclass(frozen=True)
class Answer:
    # All that the command printed. The host chose it.
    output: str = ""
    # Why there is none.
    problem: WtError | None = None
    seconds: float = 0.0
    # Why Ansible reached the host, or "" if Fabric did.
    detour: str = ""
