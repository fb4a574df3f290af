"""The real agents, and what each needs in order to talk to a stand-in provider."""

import json
from pathlib import Path

from tests.agents.provider import Provider

PACKAGES = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.3",
    "gemini": "@google/gemini-cli@0.72.0",
    "opencode": "opencode-ai@1.19.5",
}


def claude(command):
    """A provider that asks for the command to be run, and the agent's variables. It writes any settings."""
    provider = Provider("Bash", {"command": command})
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    _write(".claude/settings.json", json.dumps({"permissions": {"allow": ["Bash"]}, "env": quiet}))
    address = f"http://127.0.0.1:{provider.server_port}"
    return provider, {"ANTHROPIC_API_KEY": "stand-in", "ANTHROPIC_BASE_URL": address}


def codex(command):
    provider = Provider("exec_command", {"cmd": command})
    _write(
        ".codex/config.toml",
        'model = "stand-in"\nmodel_provider = "local"\n[model_providers.local]\nname = "local"\n'
        f'base_url = "http://127.0.0.1:{provider.server_port}/v1"\nenv_key = "OPENAI_API_KEY"\n',
    )
    return provider, {"OPENAI_API_KEY": "stand-in"}


def gemini(command):
    provider = Provider("run_shell_command", {"command": command})
    _write(".gemini/settings.json", json.dumps({"security": {"auth": {"selectedType": "gemini-api-key"}}}))
    return provider, {
        "GEMINI_API_KEY": "stand-in",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GOOGLE_GEMINI_BASE_URL": f"http://localhost:{provider.server_port}",
    }


def opencode(command):
    provider = Provider("bash", {"command": command, "description": "Edit the notes"})
    local = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"http://127.0.0.1:{provider.server_port}/v1"},
        "models": {"stand-in": {}},
    }
    settings = json.dumps({"provider": {"local": local}, "model": "local/stand-in"})
    return provider, {"OPENCODE_CONFIG_CONTENT": settings}


def kept_on_loopback(provider):
    """Variables under which an agent on the host reaches nothing else: the provider refuses to be a proxy."""
    proxies = dict.fromkeys(("https_proxy", "HTTPS_PROXY"), f"http://127.0.0.1:{provider.server_port}")
    # Or opencode waits for a minute of npm's retries.
    return proxies | {"no_proxy": "127.0.0.1,localhost", "npm_config_fetch_retries": "0"}


def _write(name, text):
    path = Path.home() / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
