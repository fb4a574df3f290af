"""What `ro:/` leaves out, and what a rule for HOME still does not show. On the launch path."""

from __future__ import annotations

import os

from wt._paths import is_within
from wt.policy import layers, profiles, project, toolchains
from wt.policy.model import Origin, PathRule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from wt.policy.layers import Layer, Places

_PEOPLES_FILES = ("/home", "/root", "/mnt", "/media")
# A service's account may have one of these, or a directory in it, for a home.
_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/proc", "/run", "/sbin", "/sys", "/usr")

# Under HOME. This list only narrows a rule such as `ro:~`: without one, none of HOME is shown.
_CREDENTIAL_STORES = """
    .git-credentials .config/git/credentials .config/gh .config/hub .config/glab-cli .config/github-copilot
    .pypirc .config/pypoetry/auth.toml .local/share/uv/credentials .cargo/credentials
    .cargo/credentials.toml .gem/credentials .m2/settings-security.xml .gradle/gradle.properties
    .config/composer/auth.json .config/gcloud .azure .oci .config/doctl .config/rclone .s3cfg .boto
    .config/containers/auth.json .terraform.d/credentials.tfrc.json .terraformrc .pulumi/credentials.json
    .config/helm .vault-token .config/sops .config/op .password-store .local/share/keyrings
    .local/share/kwalletd .pki .local/share/pki .pgpass .my.cnf .cache/huggingface/token
    .cache/huggingface/stored_tokens .config/google-chrome .config/chromium .config/BraveSoftware
    .config/microsoft-edge .config/mozilla .mozilla .thunderbird snap .var/app
""".split()  # noqa: SIM905 - a list of this length reads better as words


def hidden(home: str) -> list[str]:
    """The real paths, other than HOME, that an egg sees only if a rule names them."""
    paths = dict.fromkeys(map(os.path.realpath, (*_PEOPLES_FILES, *_account_homes())))
    return [
        path
        for path in paths
        if path not in (home, "/") and not any(is_within(path, other) for other in paths if other != path)
    ]


def credential_stores(home: str) -> list[str]:
    stores = (f"{home.rstrip('/')}/{name}" for name in (*layers.SECRETS, *_CREDENTIAL_STORES))
    return [*stores, *profiles.logins(home, {}), *toolchains.private_settings(home)]


def without_credentials(layer: Layer, places: Places, environ: Mapping[str, str]) -> Layer:
    """Deny each store that no rule names, and that a wider rule or a link out of HOME would show."""
    origin = Origin("automatic", "it holds credentials, so it needs a rule of its own")
    # An egg also sees the rest of its repository, which may be ~/.config, and where a rule's link leads.
    top = project.top(places.workspace, places.home)
    shown = {top: PathRule("ro", top, Origin("default", "the project"))}
    targets = (rule.replace(path=os.path.realpath(rule.path)) for rule in layer.grants.values())
    shown |= {rule.path: rule for rule in targets} | layer.grants
    denials = []
    logins = profiles.logins(places.home, environ)
    for store in dict.fromkeys((*credential_stores(places.home), *logins)):
        cover = layers.deepest(shown, store)
        # A rule on an agent's directory is one for its login too.
        if (
            store in layer.grants
            or logins.get(store) in layer.grants
            or ("deny", store) in layer.restrictions
        ):
            continue
        if cover and is_within(cover.path, places.home):
            is_shown = cover.origin.kind != "automatic"
        else:
            is_shown = os.path.exists(store) and (
                os.path.realpath(store) != store or not is_within(store, places.home)
            )
        if is_shown:
            denials.append(PathRule("deny", store, origin))
    return layers.merge(layer, layers.of_paths(denials))


def _account_homes() -> Iterator[str]:
    """Of the local accounts that can log in. Listing those of a directory service could take minutes."""
    try:
        with open("/etc/passwd", "rb") as file:
            accounts = [line.split(":") for line in os.fsdecode(file.read()).splitlines()]
    except FileNotFoundError:
        return
    for account in accounts:
        if len(account) == 7 and not account[6].endswith(("/nologin", "/false")):
            home = account[5]
            if home.count("/") > 1 and not any(is_within(home, root) for root in (*_SYSTEM, "/home")):
                yield home
