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
    # An agent's directory. It grants nothing of the host's: the egg gets one of its own there.
    is_eggs_own: bool = False

    @property
    def is_built_in(self) -> bool:
        return self.origin.kind == "default"


class PatternRule(Record):
    """A `deny` with wildcards: the directory before the first of them, and the rest."""

    directory: str
    pattern: str
    origin: Origin

    @property
    def path(self) -> str:
        return f"{self.directory.rstrip('/')}/{self.pattern}"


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
    # The addresses among `domains` that may be private: a trusted file names them, and none is loopback.
    private_literals: tuple[str, ...] = ()
    # The operator's patterns, which bound observe mode too. None when the operator set no bound.
    ceiling: tuple[str, ...] | None = None


class Resources(Record):
    """Limits; 0 means unset."""

    cpu_seconds: int = 0
    memory_bytes: int = 0
    max_fds: int = 0
    max_pids: int = 0
    # The fields above that the operator's ceiling bounds. An egg that cannot hold them does not start.
    mandatory: frozenset[str] = frozenset()


class Docker(Record):
    """Settings of the Docker backend. The ceiling has already removed the opt-ins that it forbids."""

    # "" is wt's own image.
    image: str = ""
    # Where the workspace appears in the container. "" is its path on the host.
    work_dir: str = ""
    tmpfs_bytes: int = 4 << 30
    socket: bool = False
    # "" for off, "auto" for the key that git is configured with, or the absolute path of a .pub file.
    signing: str = ""
    io_uring: bool = False
    # In upper case, without CAP_.
    capabilities: tuple[str, ...] = ()
    root: bool = False

    @property
    def badges(self) -> tuple[str, ...]:
        opt_ins = {
            "+docker": self.socket,
            "+sign": self.signing,
            "+iouring": self.io_uring,
            "+caps": self.capabilities,
            "+root": self.root,
        }
        return tuple(badge for badge, enabled in opt_ins.items() if enabled)


class EnvRule(Record):
    """A variable, or `*`, that passes from the host."""

    name: str
    origin: Origin


class Setting(Record):
    """A key that holds one value, under its dotted name: `resources.memory`, `docker.image`, `audit`."""

    key: str
    value: str | int | tuple[str, ...]
    origin: Origin


class Suppressed(Record):
    """Something that was asked for and is not in force, or not in full."""

    kind: Literal["domain", "local_port", "path", "write_dir", "env", "setting"]
    value: str
    origin: Origin
    reason: str
    by_ceiling: bool = False


class Policy(Record):
    workspace: str
    home: str
    # Includes the rules that hide the state directory. `deny:/` is not among them: see `jail`.
    paths: tuple[PathRule, ...]
    patterns: tuple[PatternRule, ...] = ()
    # The top of the repository that holds the workspace, or else the workspace. Its eggs share a HOME.
    project: str = ""
    # The project's policy files. Git may change them, since the next start catches an edit that loosens one.
    remembered: tuple[str, ...] = ()
    # Nothing is visible but what `paths` grants, and HOME is empty and is not kept.
    jail: bool = False
    # Files that stay readable inside a denied directory (~/.ssh/known_hosts).
    spared: tuple[str, ...] = ()
    network: Network = Network()
    resources: Resources = Resources()
    # The command's variables, already filtered by the allow list. Backends add the session's and the proxy's.
    environment: tuple[tuple[str, str], ...] = ()
    # The PATH whose toolchains are shown. The command has another if it was given its own variables.
    search_path: str = ""
    # The host's variables that move a toolchain or name a mirror. The command does not get them as they are.
    toolchain_variables: tuple[tuple[str, str], ...] = ()
    agent: str | None = None
    # The file that was obeyed, or "" for the built-in defaults.
    source: str = ""
    backend: Literal["linux", "docker"] = "linux"
    # No backend applies: the command runs as it is, with `environment`. Check this before `backend`.
    unsandboxed: bool = False
    docker: Docker = Docker()
    # What the user must be told before the command starts.
    warnings: tuple[str, ...] = ()
    # `dangerously_skip_permissions`.
    unattended: bool = False
    # What starts `agent`, with its unattended flag when `unattended` is set.
    agent_command: tuple[str, ...] = ()
    # Where an earlier egg may have planted a link, even if this policy does not let an egg write there.
    egg_writable: tuple[str, ...] = ()
    # It is for someone other than this account's owner. HOME is theirs alone and nothing in it runs on the
    # host. Neither their command nor their repository brings anything into the jail: only `program` does.
    sealed: bool = False
    program: str = ""

    # The rest is for `wt egg explain`; no backend needs it.
    env_rules: tuple[EnvRule, ...] = ()
    settings: tuple[Setting, ...] = ()
    suppressed: tuple[Suppressed, ...] = ()
    # The operator's file, or "" when there is none.
    ceiling_source: str = ""
    # How a project's file that is not trusted exceeds the user's own. Only a preview can have any.
    untrusted: tuple[str, ...] = ()
