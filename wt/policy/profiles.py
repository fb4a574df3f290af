"""What each known agent needs in order to work. On the launch path."""

from __future__ import annotations

from wt._errors import PolicyError
from wt._record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


class Profile(Record):
    command: tuple[str, ...]
    # The arguments that stop it asking for permission.
    unattended: tuple[str, ...]
    # The argument that comes before the ID of a conversation to resume.
    resume: str
    domains: tuple[str, ...]
    env: tuple[str, ...]
    # Its own directories, under HOME.
    directories: tuple[str, ...]
    # The files under HOME that hold its login.
    logins: tuple[str, ...] = ()
    # The variable that moves its directory.
    home_variable: str = ""
    # Whether WT_PROVIDER_BASE_URL applies.
    provider: bool = True
    # Its server on the host, forwarded once the policy mentions the host's loopback.
    local_port: int = 0
    # The option that chooses a model. With none, the model is the last word of `command`.
    model_option: str = "--model"

    def with_model(self, model: str) -> tuple[str, ...]:
        if not model:
            return self.command
        return (*self.command, self.model_option, model) if self.model_option else (*self.command[:-1], model)


_LOOPBACK = ("localhost", "127.0.0.1")
_PROVIDER_KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY")

PROFILES = {
    "claude": Profile(
        command=("claude",),
        unattended=("--dangerously-skip-permissions",),
        resume="--resume",
        domains=("*.anthropic.com", "*.claude.com", "sentry.io", "statsigapi.net", *_LOOPBACK),
        env=(
            *(f"ANTHROPIC_{name}" for name in ("API_KEY", "AUTH_TOKEN", "BASE_URL", "MODEL")),
            *(f"ANTHROPIC_DEFAULT_{tier}_MODEL" for tier in ("HAIKU", "SONNET", "OPUS")),
        ),
        directories=(".claude", ".cache/claude"),
        logins=(".claude/.credentials.json", ".claude.json"),
    ),
    "codex": Profile(
        command=("codex",),
        unattended=("--dangerously-bypass-approvals-and-sandbox",),
        resume="resume",
        domains=("api.openai.com", "*.openai.com", "chatgpt.com", "*.chatgpt.com", *_LOOPBACK),
        env=("OPENAI_API_KEY", "CODEX_HOME"),
        directories=(".codex",),
        logins=(".codex/auth.json",),
        home_variable="CODEX_HOME",
    ),
    "cursor": Profile(
        command=("agent",),
        unattended=("--yolo",),
        resume="--resume",
        domains=("api.anthropic.com", "api.openai.com", "*.cursor.sh"),
        env=("ANTHROPIC_API_KEY", "OPENAI_API_KEY"),
        # Not all of ~/.config: shell and systemd files there run on the host.
        directories=(".cursor", ".config/cursor"),
        provider=False,
    ),
    "gemini": Profile(
        command=("gemini",),
        unattended=("--yolo",),
        resume="--resume",
        domains=(
            *("*.googleapis.com", "*.google.com", "*.googleusercontent.com"),
            *("generativelanguage.googleapis.com", *_LOOPBACK),
        ),
        env=(
            *("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_GENAI_API_VERSION"),
            "GEMINI_CLI_TRUST_WORKSPACE",
        ),
        directories=(".gemini",),
        logins=(".gemini/oauth_creds.json",),
    ),
    "hermes": Profile(
        command=("hermes",),
        unattended=("--yolo",),
        resume="--resume",
        domains=("*",),
        env=("HERMES_HOME", "WT_HERMES_TOOLSETS", "NOUS_API_KEY", "OPENROUTER_API_KEY", *_PROVIDER_KEYS),
        directories=(".hermes",),
        home_variable="HERMES_HOME",
    ),
    "ollama": Profile(
        command=("ollama", "run", "llama3.2"),
        unattended=(),
        resume="",
        domains=("localhost",),
        env=(),
        directories=(".ollama",),
        provider=False,
        local_port=11434,
        model_option="",
    ),
    "opencode": Profile(
        command=("opencode",),
        unattended=("--auto",),
        resume="--session",
        domains=(
            *("*.anthropic.com", "*.openai.com", "*.googleapis.com", "opencode.ai", "*.opencode.ai"),
            *("models.dev", *_LOOPBACK),
        ),
        env=(*_PROVIDER_KEYS, "OPENCODE_CONFIG", "OPENCODE_CONFIG_CONTENT", "OLLAMA_HOST"),
        directories=(".config/opencode", ".local/share/opencode", ".local/state/opencode", ".cache/opencode"),
    ),
}


def find(agent: str) -> Profile:
    if agent not in PROFILES:
        raise PolicyError(f"there is no profile for the agent {agent!r}", f"use one of {', '.join(PROFILES)}")
    return PROFILES[agent]


def all_directories(home: str) -> list[str]:
    root = home.rstrip("/")
    return [f"{root}/{directory}" for profile in PROFILES.values() for directory in profile.directories]


def moved_directories(environ: Mapping[str, str]) -> tuple[str, ...]:
    named = (environ.get(profile.home_variable, "") for profile in PROFILES.values() if profile.home_variable)
    return tuple(path for path in named if path.startswith("/"))
