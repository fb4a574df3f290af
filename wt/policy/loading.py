"""Finds the policy that applies, and decides whether it may be obeyed. On the launch path."""

from __future__ import annotations

import os

from wt import _paths
from wt._errors import PolicyError
from wt._text import printable
from wt.policy import assembly, files, profiles
from wt.policy import ceiling as ceilings
from wt.policy.cache import Cache
from wt.policy.chain import Chain
from wt.policy.layers import Places
from wt.policy.model import Policy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from wt.policy.layers import Layer

    StrPath = str | os.PathLike[str]


def load(
    workspace: StrPath,
    *,
    config: StrPath | None = None,
    default_config: str | None = None,
    project_config: str | None = None,
    chosen_under: str | None = None,
    agent: str | None = None,
    environ: Mapping[str, str] = os.environ,
    variables: Mapping[str, str] | None = None,
    backend: str | None = None,
    unsandboxed: bool = False,
    prompt: bool = True,
    preview: bool = False,
    ceiling: ceilings.Location = ceilings.SYSTEM,
    image: str | None = None,
    work_dir: str | None = None,
    tmpfs_size: str | int | None = None,
    socket: bool | None = None,
    signing: str | None = None,
    io_uring: bool | None = None,
    capabilities: Sequence[str] | None = None,
    root: bool | None = None,
) -> Policy:
    """The policy for an egg in this workspace, or PolicyError.

    A project's file that needs trust is put to the user, if `prompt` is set and there is a terminal.
    `preview` returns it instead, marked `untrusted`; such a policy is for reading, never for running.
    `variables` are offered to the command in place of `environ`, which still decides everything else.
    `default_config` stands for the user's own policy, and `project_config` for the workspace's egg.yaml.
    `chosen_under` says that a program picked the workspace in that directory, and must gain nothing by it.
    The keywords from `image` on replace the keys of `docker:`, and select that backend.
    """
    options = {"image": image, "work_dir": work_dir, "tmpfs_size": tmpfs_size, "socket": socket}
    options |= {"signing": signing, "io_uring": io_uring, "root": root}
    overrides = {
        key: value for key, value in {**options, "capabilities": capabilities}.items() if value is not None
    }
    _check_request(agent, backend, unsandboxed, overrides)

    offered = environ if variables is None else variables
    places = locate(workspace, environ)
    cache = Cache(places.state_dirs[0])
    named, places = _named_policy(config, places, cache)
    wakil_mode = named.layer.value("wakil.exec_mode") if named else ""
    bound = ceilings.read(ceiling, places, cache)

    if unsandboxed or (wakil_mode == "direct" and backend is None and not overrides):
        policy = _unsandboxed(named, unsandboxed, bound, ceiling, places, offered).replace(agent=agent)
    else:
        in_docker = backend == "docker" or (backend is None and bool(wakil_mode or overrides))
        own = (_own_policy_if_valid if named else _own_policy)(places, cache, default_config)
        project = None if named else _project_policy(places, cache, project_config)
        chosen = named or project or own
        untrusted = _check_trust(project, own, places, in_docker, prompt, preview) if project else ()
        if chosen_under:
            check_choice(chosen, chosen_under, places, lambda there: _in_force(there, cache, default_config))

        read = [*chosen.contents, *own.contents, *([ceiling.path] if bound else [])]
        layer = assembly.with_protections(chosen.layer, places, read)
        if in_docker:
            policy = _for_docker(layer, overrides, bound, agent, places, environ, variables)
        else:
            policy, _ = assembly.assemble(layer, bound, agent, places, environ, variables)
        writable = assembly.egg_writable(places, own.layer, layer)
        policy = policy.replace(source=chosen.path, untrusted=untrusted, egg_writable=writable)

    if agent is not None:
        profile = profiles.find(agent)
        policy = policy.replace(
            agent_command=profile.command + (profile.unattended if policy.unattended else ())
        )
    return policy.replace(ceiling_source=ceiling.path if bound else "")


def locate(workspace: StrPath, environ: Mapping[str, str]) -> Places:
    state_dirs = dict.fromkeys((_paths.state_dir(environ), _paths.default_state_dir(environ)))
    return Places(
        os.path.realpath(workspace),
        _paths.home_dir(environ),
        tuple(state_dirs),
        profiles.moved_directories(environ),
        environ.get("XDG_CACHE_HOME", ""),
    )


def trust_project(places: Places) -> tuple[list[str], list[str]]:
    """Record trust in the workspace's egg.yaml. Gives the files covered, and what they add on any backend."""
    from wt.policy import trust

    cache = Cache(places.state_dirs[0])
    project, own = _project_policy(places, cache), _own_policy(places, cache)
    if project is None:
        cause = printable(f"there is no egg.yaml in {places.workspace}")
        raise PolicyError(cause, "run this in the directory that holds it")
    reasons = [
        reason for docker in (False, True) for reason in _excess(project, own, places, in_docker=docker)
    ]
    trust.grant(project, places)
    return list(project.contents), list(dict.fromkeys(reasons))


def _own_policy(places: Places, cache: Cache, path: str | None = None) -> Chain:
    candidates = (os.path.join(state, "egg.yaml") for state in places.state_dirs)
    return Chain(path or next(filter(files.exists, candidates), ""), places, cache)


def _own_policy_if_valid(places: Places, cache: Cache, path: str | None) -> Chain:
    """Under --config it is read only to be protected, since it decides what later projects may do unasked."""
    try:
        return _own_policy(places, cache, path)
    except PolicyError:
        return Chain("", places, cache)


def _project_policy(places: Places, cache: Cache, path: str | None = None) -> Chain | None:
    if path:
        # Whoever named it may not be allowed to read it.
        return Chain(path, places, cache, quote=False)
    path = os.path.join(places.workspace, "egg.yaml")
    return Chain(path, places, cache) if files.exists(path) else None


def _excess(project: Chain, own: Chain, places: Places, *, in_docker: bool) -> tuple[str, ...]:
    """How the project's policy is wider than the user's own, as each would be enforced."""
    from wt.policy import widening

    pair = [assembly.with_protections(chain.layer, places, project.contents) for chain in (project, own)]
    if in_docker:
        from wt.policy import docker

        pair = [docker.with_default_limits(layer) for layer in pair]
    return widening.reasons(pair[0], pair[1], places)


def _check_request(
    agent: str | None, backend: str | None, unsandboxed: bool, overrides: Mapping[str, object]
) -> None:
    if agent is not None:
        profiles.find(agent)
    if backend not in (None, "linux", "docker"):
        raise PolicyError(f"there is no backend {backend!r}", "use linux or docker")
    if unsandboxed and (backend or overrides):
        raise PolicyError(
            "an unsandboxed command has no backend", "drop --unsandboxed, or the backend's options"
        )
    if backend == "linux" and overrides:
        raise PolicyError(
            f"the option {next(iter(overrides))} is Docker's", "use --backend docker, or drop it"
        )


def _named_policy(config: StrPath | None, places: Places, cache: Cache) -> tuple[Chain | None, Places]:
    if config is None:
        return None, places
    if not os.fspath(config):
        raise PolicyError("--config was given an empty path", "name a policy file")
    named = Chain(places.expand(os.fspath(config), os.getcwd()), places, cache)
    if named.layer.value("wakil.host_work_dir"):
        from wt.policy import docker

        places = places.replace(workspace=docker.wakil_workspace(named.layer, places))
        named = Chain(named.path, places, cache)
    return named, places


def _check_trust(
    project: Chain, own: Chain, places: Places, in_docker: bool, prompt: bool, preview: bool
) -> tuple[str, ...]:
    from wt.policy import trust

    reasons = () if trust.is_trusted(project, places) else _excess(project, own, places, in_docker=in_docker)
    if reasons and not preview:
        trust.obtain(project, places, reasons, prompt=prompt)
        return ()
    return reasons


def _in_force(places: Places, cache: Cache, default_config: str | None) -> tuple[Chain, bool]:
    project = _project_policy(places, cache)
    return project or _own_policy(places, cache, default_config), project is not None


def check_choice(
    chosen: Chain, top: str, places: Places, in_force: Callable[[Places], tuple[Chain, bool]]
) -> None:
    """A subdirectory has no egg.yaml of its project's, and moves every rule with a relative path.

    `in_force` gives the policy of a directory above it, and whether that is a project's.
    """
    from wt.policy import trust, widening

    if trust.is_trusted(chosen, places):
        return
    directory = places.workspace
    while directory != top and _paths.is_within(directory, top):
        directory = os.path.dirname(directory)
        chain, is_a_projects = in_force(places.replace(workspace=directory))
        outer = chain.layer
        if not is_a_projects:
            # The user's own grants are meant to follow the workspace.
            moved = {path: rule for path, rule in chosen.layer.grants.items() if path != places.workspace}
            outer = outer.replace(grants=moved | outer.grants)
        if reasons := widening.reasons_beneath(chosen.layer, outer, places):
            heading = f"the policy in {places.workspace} allows more than the one in {directory}"
            raise PolicyError(trust.describe(heading, reasons), printable(f"give {directory} as cwd"))


def _for_docker(
    layer: Layer,
    overrides: Mapping[str, object],
    bound: Layer | None,
    agent: str | None,
    places: Places,
    environ: Mapping[str, str],
    variables: Mapping[str, str] | None,
) -> Policy:
    from wt.policy import docker

    if overrides:
        layer = docker.with_overrides(layer, overrides)
    if layer.value("wakil.exec_mode"):
        layer = docker.with_wakil_work_dir(layer, places.workspace)
    policy, layer = assembly.assemble(
        docker.with_default_limits(layer), bound, agent, places, environ, variables
    )
    settings = docker.settings(layer, places)
    refused = [
        f"{cut.value} is {cut.reason}"
        for cut in policy.suppressed
        if cut.kind == "setting" and cut.value.startswith("docker.")
    ]
    return policy.replace(
        backend="docker", docker=settings, warnings=(*docker.warnings(settings, layer), *refused)
    )


def _unsandboxed(
    named: Chain | None,
    by_flag: bool,
    bound: Layer | None,
    ceiling: ceilings.Location,
    places: Places,
    environ: Mapping[str, str],
) -> Policy:
    mode = named.layer.settings.get("wakil.exec_mode") if named else None
    if named and not mode:
        raise PolicyError("an unsandboxed command has no policy", "drop --unsandboxed, or --config")
    why = (
        ""
        if by_flag or not mode
        else printable(f"{mode.origin.detail}: exec_mode direct means --unsandboxed; ")
    )
    if bound is not None and not bound.value("allow_unsandboxed"):
        fix = "run it in a sandbox, or ask the operator for allow_unsandboxed: true"
        raise PolicyError(f"{why}{ceiling.path} does not allow unsandboxed commands", fix)
    return Policy(
        places.workspace,
        places.home,
        paths=(),
        environment=tuple(environ.items()),
        source=named.path if named else "",
        unsandboxed=True,
        warnings=(f"{why}there is no sandbox: the command can do all that your account can",),
    )
