"""What each toolchain keeps under HOME, and so what makes an egg's HOME feel like yours. On the launch path.

A place starts with `~` or with a variable, whose usual value a row gives under `usual`.
"""

from __future__ import annotations

import os

from wt._record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Literal


class Settings(Record):
    """A file of which an egg gets a copy."""

    place: str
    format: Literal["git", "ini", "lines", "toml", "words", "xml", "yaml"]
    # Patterns for the dotted keys that are copied. Any other key could be a credential.
    keys: str
    # The keys among those that name a further file to copy, such as a CA's certificate.
    files: str = ""
    # A line that the copy starts with, also when the host has no such file.
    preset: str = ""
    # Other files that the tool reads as part of this one.
    also: str = ""


class Toolchain(Record):
    """Each text is a list of words."""

    usual: tuple[tuple[str, str], ...] = ()
    # Trees that are shown read-only.
    programs: str = ""
    # Where a project's work installs programs. If it is shown, the project's own lie over the host's.
    installs: str = ""
    # Downloads: the host's are shown beneath the project's own. A cache of builds holds other projects' code.
    stores: str = ""
    # Directories without which it fails, to be the egg's own even when a rule shows the real HOME.
    scratch: str = ""
    settings: tuple[Settings, ...] = ()
    # Variables that name a mirror. They pass, less any password.
    mirrors: str = ""
    # Variables that it gets unless the policy passes its own.
    presets: tuple[tuple[str, str], ...] = ()


_CACHE, _CONFIG, _DATA = "$XDG_CACHE_HOME", "$XDG_CONFIG_HOME", "$XDG_DATA_HOME"
_PIP = "*.index-url *.extra-index-url *.find-links *.no-index *.trusted-host *.timeout *.cert"
_NPM = "registry @*:registry cafile strict-ssl ignore-scripts save-* fund audit *release-age"
_GIT = """
    user.name user.email user.useconfigonly author.* committer.* init.defaultbranch url.*.insteadof
    url.*.pushinsteadof protocol.*allow safe.directory http.sslcainfo core.autocrlf core.eol core.quotepath
    core.excludesfile core.attributesfile push.default push.autosetupremote push.followtags pull.rebase
    pull.ff fetch.prune rebase.auto* merge.conflictstyle merge.ff diff.algorithm rerere.enabled
    submodule.recurse color.* advice.* filter.lfs.*
"""

TOOLCHAINS = {
    "any": Toolchain(
        usual=(
            ("XDG_CACHE_HOME", "~/.cache"),
            ("XDG_CONFIG_HOME", "~/.config"),
            ("XDG_DATA_HOME", "~/.local/share"),
        ),
        scratch="~/.cache",
    ),
    "git": Toolchain(
        usual=(("GIT_CONFIG_GLOBAL", "~/.gitconfig"),),
        settings=(
            Settings(
                "$GIT_CONFIG_GLOBAL",
                "git",
                _GIT,
                "core.excludesfile core.attributesfile http.sslcainfo",
                also=f"{_CONFIG}/git/config",
            ),
            Settings(f"{_CONFIG}/git/ignore", "words", "*"),
            Settings(f"{_CONFIG}/git/attributes", "words", "*"),
        ),
    ),
    "pip": Toolchain(
        usual=(("PIP_CACHE_DIR", f"{_CACHE}/pip"), ("PIP_CONFIG_FILE", f"{_CONFIG}/pip/pip.conf")),
        installs="~/.local/bin ~/.local/lib",
        stores="$PIP_CACHE_DIR",
        settings=(
            Settings("$PIP_CONFIG_FILE", "ini", _PIP, "*.cert"),
            Settings("~/.pip/pip.conf", "ini", _PIP, "*.cert"),
        ),
        mirrors="PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST",
    ),
    "uv": Toolchain(
        usual=(
            ("UV_CACHE_DIR", f"{_CACHE}/uv"),
            ("UV_PYTHON_INSTALL_DIR", f"{_DATA}/uv/python"),
            ("UV_TOOL_DIR", f"{_DATA}/uv/tools"),
        ),
        programs="$UV_PYTHON_INSTALL_DIR $UV_TOOL_DIR",
        installs="$UV_PYTHON_INSTALL_DIR $UV_TOOL_DIR",
        stores="$UV_CACHE_DIR",
        settings=(
            Settings(
                f"{_CONFIG}/uv/uv.toml",
                "toml",
                "index.name index.url index.default index.explicit *index-url *index-strategy *find-links "
                "*-mirror allow-insecure-host native-tls exclude-newer python-preference",
            ),
        ),
        mirrors="UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL",
    ),
    "pyenv": Toolchain(usual=(("PYENV_ROOT", "~/.pyenv"),), programs="$PYENV_ROOT"),
    "pipx": Toolchain(
        programs=f"{_DATA}/pipx/venvs {_DATA}/pipx/shared ~/.local/pipx/venvs ~/.local/pipx/shared"
    ),
    "poetry": Toolchain(
        programs=f"{_DATA}/pypoetry/venv", stores=f"{_CACHE}/pypoetry/artifacts {_CACHE}/pypoetry/cache"
    ),
    "pre-commit": Toolchain(usual=(("PRE_COMMIT_HOME", f"{_CACHE}/pre-commit"),), stores="$PRE_COMMIT_HOME"),
    "conda": Toolchain(
        programs="~/miniconda3 ~/miniforge3 ~/anaconda3 ~/micromamba ~/.conda/envs",
        settings=(Settings("~/.condarc", "yaml", "channels default_channels channel_priority"),),
    ),
    "node": Toolchain(
        usual=(("NVM_DIR", "~/.nvm"), ("VOLTA_HOME", "~/.volta"), ("FNM_DIR", f"{_DATA}/fnm")),
        programs="$NVM_DIR $VOLTA_HOME $FNM_DIR ~/.nodenv",
        stores=f"{_CACHE}/node/corepack {_CACHE}/node-gyp",
        mirrors="COREPACK_NPM_REGISTRY",
    ),
    "npm": Toolchain(
        usual=(("npm_config_cache", "~/.npm"), ("NPM_CONFIG_USERCONFIG", "~/.npmrc")),
        stores="$npm_config_cache/_cacache $npm_config_cache/_npx",
        scratch="~/.npm",
        settings=(Settings("$NPM_CONFIG_USERCONFIG", "lines", _NPM, "cafile"),),
        mirrors="npm_config_registry NPM_CONFIG_REGISTRY",
    ),
    "pnpm": Toolchain(
        usual=(("PNPM_HOME", f"{_DATA}/pnpm"),),
        programs="$PNPM_HOME/global",
        stores=f"$PNPM_HOME/store $PNPM_HOME/.tools $PNPM_HOME/package-manager-store {_CACHE}/pnpm",
        # Where it cannot make hard links it would start another store, and refuse what the host installed.
        settings=(
            Settings(f"{_CONFIG}/pnpm/rc", "lines", _NPM, "cafile", "store-dir=~/.local/share/pnpm/store"),
            Settings(f"{_CONFIG}/pnpm/auth.ini", "lines", _NPM, "cafile"),
            Settings(
                f"{_CONFIG}/pnpm/config.yaml",
                "yaml",
                "registry registries.default registries.@* ignoreScripts minimumReleaseAge* trustPolicy",
            ),
        ),
        presets=(("pnpm_config_store_dir", "~/.local/share/pnpm/store"),),
    ),
    "yarn": Toolchain(
        stores=f"{_CACHE}/yarn ~/.yarn/berry/cache",
        settings=(
            Settings("~/.yarnrc.yml", "yaml", "npmRegistryServer npmScopes.*.npmRegistryServer"),
            Settings("~/.yarnrc", "words", "registry"),
        ),
    ),
    "bun": Toolchain(
        stores="~/.bun/install/cache",
        programs="~/.bun/install/global",
        settings=(
            Settings("~/.bunfig.toml", "toml", "install.registry install.registry.url install.scopes.*.url"),
        ),
    ),
    "playwright": Toolchain(stores=f"{_CACHE}/ms-playwright"),
    "rust": Toolchain(
        usual=(("CARGO_HOME", "~/.cargo"), ("RUSTUP_HOME", "~/.rustup")),
        programs="$RUSTUP_HOME",
        installs="$CARGO_HOME/bin",
        stores="$CARGO_HOME/registry $CARGO_HOME/git",
        settings=tuple(
            Settings(
                f"$CARGO_HOME/{name}",
                "toml",
                "source.* registries.*.index registries.*.protocol registry.default net.retry "
                "net.git-fetch-with-cli http.cainfo build.jobs",
                "http.cainfo",
            )
            for name in ("config.toml", "config")
        ),
    ),
    "go": Toolchain(
        usual=(("GOPATH", "~/go"), ("GOMODCACHE", "$GOPATH/pkg/mod"), ("GOENV", f"{_CONFIG}/go/env")),
        programs="~/sdk/go ~/.goenv",
        installs="$GOPATH/bin",
        stores="$GOMODCACHE $GOPATH/pkg/sumdb",
        settings=(
            Settings(
                "$GOENV", "lines", "GOPROXY GO*SUMDB GOPRIVATE GONOPROXY GOINSECURE GOFLAGS GOTOOLCHAIN"
            ),
        ),
        mirrors="GOPROXY GOSUMDB GONOSUMDB GOPRIVATE GONOPROXY",
    ),
    "java": Toolchain(
        usual=(("SDKMAN_DIR", "~/.sdkman"), ("JAVA_HOME", "~/.jdks")), programs="$SDKMAN_DIR $JAVA_HOME"
    ),
    "maven": Toolchain(
        stores="~/.m2/repository ~/.m2/wrapper",
        settings=(
            Settings(
                "~/.m2/settings.xml",
                "xml",
                "mirrors.* pluginGroups.* activeProfiles.* profiles.profile.id profiles.profile.activation.* "
                "profiles.profile.repositories.* profiles.profile.pluginRepositories.*",
            ),
        ),
    ),
    "gradle": Toolchain(
        usual=(("GRADLE_USER_HOME", "~/.gradle"),),
        stores="$GRADLE_USER_HOME/caches/modules-2 $GRADLE_USER_HOME/wrapper/dists",
    ),
    "ruby": Toolchain(programs="~/.rbenv ~/.rvm/rubies ~/.rvm/gems"),
    "asdf": Toolchain(
        usual=(("ASDF_DATA_DIR", "~/.asdf"),),
        programs="$ASDF_DATA_DIR",
        settings=(Settings("~/.tool-versions", "words", "*"),),
    ),
    "mise": Toolchain(
        programs=f"{_DATA}/mise", settings=(Settings(f"{_CONFIG}/mise/config.toml", "toml", "tools.*"),)
    ),
    "homebrew": Toolchain(programs="/home/linuxbrew/.linuxbrew"),
    "nix": Toolchain(programs="~/.nix-profile"),
}
_USUAL = {variable: place for row in TOOLCHAINS.values() for variable, place in row.usual}
ALL_SETTINGS = [settings for row in TOOLCHAINS.values() for settings in row.settings]


def words(column: str) -> list[str]:
    return [word for row in TOOLCHAINS.values() for word in getattr(row, column).split()]


def locate(place: str, home: str, environ: Mapping[str, str]) -> str:
    """Where a program with these variables looks for a place."""
    while place[0] == "$":
        variable, slash, rest = place[1:].partition("/")
        # GOPATH is a list, and Go downloads to its first entry.
        given = environ.get(variable, "").partition(":")[0]
        place = (given if given.startswith("/") else _USUAL[variable]) + slash + rest
    return os.path.normpath(home.rstrip("/") + place[1:] if place[0] == "~" else place)


def variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Those of the host's that move a toolchain or name a mirror."""
    return {name: environ[name] for name in (*_USUAL, *words("mirrors")) if environ.get(name)}


def private_settings(home: str) -> Iterable[str]:
    """The files that often hold a token beside a registry's address."""
    return (
        locate(each.place, home, {}) for each in ALL_SETTINGS if each.format != "git" and each.keys != "*"
    )
