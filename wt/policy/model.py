"""What a resolved policy is. Backends enforce this and never read a policy file."""

from __future__ import annotations

from wt._record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    PathMode = Literal["ro", "rw", "deny", "deny-write", "deny-rename"]


class Origin(Record):
    """Why a rule exists: a file and line, or the reason for a rule that nobody wrote."""

    kind: Literal["default", "declared", "automatic", "derived", "ceiling"]
    detail: str = ""


class PathRule(Record):
    """One `fs` rule. The path is absolute and normalised; links in it are the backend's concern.

    The deepest `ro` or `rw` rule decides a path. `deny` and `deny-write` hold over any grant beneath them.
    """

    mode: PathMode
    path: str
    origin: Origin
    # An agent's own directory, which is created when it is missing.
    create: bool = False
    # Files beside the path whose names start with its name are writable too (~/.claude.json).
    prefix: bool = False


class DomainRule(Record):
    """A host name, `*.suffix`, `*` or an IP literal, in canonical form."""

    pattern: str
    origin: Origin


class PortRule(Record):
    port: int
    origin: Origin


class Network(Record):
    domains: tuple[DomainRule, ...] = ()
    local_ports: tuple[PortRule, ...] = ()
    mode: Literal["enforce", "observe"] = "enforce"


class Resources(Record):
    """Limits; 0 means unset."""

    cpu_seconds: int = 0
    memory_bytes: int = 0
    max_fds: int = 0
    max_pids: int = 0
    # The fields above that the operator's ceiling bounds. An egg that cannot hold them does not start.
    mandatory: frozenset[str] = frozenset()


class Policy(Record):
    workspace: str
    home: str
    # Includes the rules that hide the state directory. `deny:/` is not among them: see `jail`.
    paths: tuple[PathRule, ...]
    # Nothing is visible but what `paths` grants, and HOME is private.
    jail: bool = False
    # Files that stay readable inside a denied directory (~/.ssh/known_hosts).
    spared: tuple[str, ...] = ()
    network: Network = Network()
    resources: Resources = Resources()
    # The command's variables, already filtered by the allow list. Backends add the session's and the proxy's.
    environment: tuple[tuple[str, str], ...] = ()
    agent: str | None = None
    # The file that was obeyed, or "" for the built-in defaults.
    source: str = ""
