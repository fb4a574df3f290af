"""The user's own restrictions under a project's file, and a project's in its subdirectories."""

import pytest

from wt import PolicyError
from wt.cli import main


@pytest.fixture
def own(write, home):
    return lambda text: write(home / ".wingthing/egg.yaml", text)


@pytest.fixture
def repository(write):
    write(".git/HEAD", "")
    write("pkg/web/file", "")


@pytest.mark.parametrize(
    "rule",
    [
        *("deny:~/private", "deny:~/.ssh", "deny-write:~/project/Makefile", "deny-rename:~/project/src"),
        *("ro:~/project/vendor", "ro:~/project", "ro:~/.claude"),
    ],
)
def test_a_file_that_only_adds_a_denial_needs_no_trust_and_drops_nothing(load, write, own, rules, rule):
    own(f"fs: [{rule}]")
    write("egg.yaml", "fs: [deny:./.env]")
    assert {rule, "deny:~/project/.env"} <= rules(load())


@pytest.mark.parametrize("base", ["base: none", "base: {fs: none}", ""])
def test_trust_lifts_a_built_in_denial_and_nothing_of_the_users(load, write, own, rules, hosts, base):
    own(
        "fs: [deny:~/private, deny:./**/*.key, ro:./vendor]\nresources: {memory: 1G, max_fds: 99}\n"
        "network: {agent_domains: none}\naudit: true"
    )
    write(
        "egg.yaml",
        f"{base}\nfs: [rw:./, ro:~/private, ro:~/.aws, rw:./vendor/x]\n"
        "resources: {memory: 2G, max_fds: 50}\nnetwork: {agent_domains: merge}",
    )
    assert main(["egg", "trust"]) == 0
    policy = load(agent="claude")
    assert {"deny:~/private", "ro:~/.aws", "ro:~/project/vendor"} <= rules(policy)
    assert not {"ro:~/private", "deny:~/.aws", "rw:~/project/vendor/x"} & rules(policy)
    assert [rule.pattern for rule in policy.patterns] == ["**/*.key"]
    assert (policy.resources.memory_bytes, policy.resources.max_fds, hosts(policy)) == (1 << 30, 50, [])
    assert ("audit", True) in [(setting.key, setting.value) for setting in policy.settings]
    assert f"resources.memory={2 << 30}" in [cut.value for cut in policy.suppressed]


def test_nobody_is_asked_about_what_cannot_take_effect(load, write, own):
    own("fs: [deny:~/private]\nresources: {memory: 1G}")
    write("egg.yaml", "fs: [ro:~/private]\nresources: {memory: 2G}")
    assert not load(preview=True).untrusted


@pytest.mark.parametrize(
    "text",
    [
        "fs: [deny:/, ro:/usr, ro:~/tools]",
        "base: none\nfs: [deny:/, ro:/usr, rw:./build]",
        "fs: [ro:./, rw:./build]",
        "base: {env: none}\nenv: [PATH]",
    ],
)
def test_a_narrow_policy_of_the_users_stays_as_it_is(load, write, own, rules, text):
    own(text)
    alone = load(env={"USER": "me"})
    write("egg.yaml", "fs: [deny:./.env]")
    under = load(env={"USER": "me"})
    assert (under.jail, dict(under.environment)) == (alone.jail, dict(alone.environment))
    assert {rule for rule in rules(under) ^ rules(alone) if not rule.startswith("deny")} == set()


def test_a_project_gets_none_of_the_users_grants(load, write, own, rules):
    own("fs: [rw:~/data, ro:~/notes]\nnetwork: a.com\nenv: TOKEN")
    write("egg.yaml", "")
    policy = load(env={"TOKEN": "x"})
    assert not {"rw:~/data", "ro:~/notes"} & rules(policy)
    assert not policy.network.domains and "TOKEN" not in dict(policy.environment)


@pytest.mark.parametrize(
    ("link", "rule", "env"),
    [
        (".claude", "ro:~/moved/hooks", {}),
        ("unused", "ro:~/moved/rules", {"CODEX_HOME": "~/moved"}),
        ("unused", "ro:~/main/.git", {}),
    ],
)
def test_the_users_ro_holds_on_what_is_opened_without_a_rule(load, write, own, home, rules, link, rule, env):
    write(home / "main/.git/HEAD", "")
    write(".git", "gitdir: ../main/.git/worktrees/project")
    (home / link).symlink_to(home / "moved")
    own(f"fs: [{rule}]")
    write("egg.yaml", "")
    assert rule in rules(load(env={name: path.replace("~", str(home)) for name, path in env.items()}))


def test_relative_paths_start_at_the_file_and_the_workspace_stays(load, write, repository, rules):
    top = write("egg.yaml", "base: ./base.yaml\nfs: [deny:./.env]")
    write("base.yaml", "fs: [deny:./*.key]")
    policy = load(cwd="pkg/web")
    assert {"deny:~/project/.env", "rw:~/project/pkg/web", "deny-write:~/project/base.yaml"} <= rules(policy)
    assert "rw:~/project" not in rules(policy)
    assert (policy.source, policy.patterns[0].directory) == (str(top), str(top.parent))


@pytest.mark.parametrize("inner", [None, "", "base: none\nfs: [rw:./, rw:../../.env]\nresources: {cpu: 9s}"])
def test_every_file_on_the_way_restricts(load, write, repository, rules, monkeypatch, inner):
    write("egg.yaml", "fs: [deny:./.env, ro:./pkg]\nresources: {cpu: 5s}")
    write("pkg/egg.yaml", "fs: [deny:./key]")
    if inner is not None:
        write("pkg/web/egg.yaml", inner)
        monkeypatch.chdir("pkg/web")
        main(["egg", "trust"])
    policy = load(cwd="pkg/web")
    assert {"deny:~/project/.env", "deny:~/project/pkg/key"} <= rules(policy)
    assert not [rule for rule in rules(policy) if rule.startswith("rw:")]
    assert policy.resources.cpu_seconds == 5


def test_a_file_further_up_grants_nothing_untrusted(load, write, repository, rules):
    write("egg.yaml", "fs: [deny:/, rw:~, ro:~/.claude]\nnetwork: a.com")
    write("pkg/egg.yaml", "")
    policy = load(cwd="pkg")
    assert policy.jail and not policy.network.domains and not {"rw:~", "ro:~/.claude"} & rules(policy)
    write("egg.yaml", "resources: {memory: 100000G}")
    for backend in ("linux", "docker"):
        assert load(cwd="pkg", backend=backend, preview=True).untrusted == (
            "raises the limit resources.memory",
        )


@pytest.mark.parametrize("projects_file", [True, False])
def test_the_users_relative_denial_also_holds_at_the_top(load, write, own, repository, rules, projects_file):
    own("fs: [deny:./.env, rw:./]")
    if projects_file:
        write("egg.yaml", "")
    found = rules(load(cwd="pkg/web"))
    assert {"deny:~/project/.env", "deny:~/project/pkg/web/.env"} <= found and "rw:~/project" not in found


def test_the_search_ends_at_the_top_of_the_repository(load, write, home):
    write("egg.yaml", "")
    write("pkg/file", "")
    write(home / ".git/HEAD", "")
    assert load(cwd="pkg").source == ""
    write(".git/HEAD", "")
    assert load(cwd="pkg").source
    write("pkg/.git", "gitdir: ../.git/modules/pkg")
    assert load(cwd="pkg").source == ""


@pytest.mark.parametrize("given_in", [".", "pkg/web"])
def test_trust_covers_the_subdirectories(load, write, repository, hosts, monkeypatch, given_in):
    write("egg.yaml", "fs: [rw:./]")
    assert not load(cwd="pkg", preview=True).untrusted
    write("egg.yaml", "network: a.com")
    with pytest.raises(PolicyError, match="wt egg trust"):
        load(cwd="pkg")
    monkeypatch.chdir(given_in)
    main(["egg", "trust"])
    assert hosts(load()) == hosts(load(cwd="pkg")) == ["a.com"]
    main(["egg", "trust", "--revoke"])
    assert load(cwd="pkg", preview=True).untrusted


@pytest.mark.parametrize(
    "text", ["fs: [rw:./]", "base: {fs: none}\nfs: [deny:/, rw:./]", "fs: [rw:./tools, rw:./pkg]"]
)
def test_only_a_trusted_file_makes_more_than_the_subdirectory_writable(load, write, repository, rules, text):
    write("egg.yaml", text)
    policy = load(cwd="pkg/web")
    assert {rule for rule in rules(policy) if rule.startswith("rw:")} == {"rw:~/project/pkg/web"}
    assert "wt egg trust" in policy.suppressed[0].reason
    main(["egg", "trust"])
    assert {"rw:~/project", "rw:~/project/pkg"} & rules(load(cwd="pkg/web"))


def test_nor_does_it_show_the_rest_to_the_users_jail(load, write, own, repository, rules):
    own("fs: [deny:/]")
    write("egg.yaml", "fs: [ro:./]")
    assert {rule for rule in rules(load(cwd="pkg")) if rule[0] == "r"} == {"ro:~/project/pkg"}


def test_a_record_of_trust_keeps_its_form(load, write, workspace, home):
    path = write("egg.yaml", "env: A")
    main(["egg", "trust"])
    [record] = (home / ".wingthing/trust").iterdir()
    parts = "".join(f"{len(str(part))}\n{part}\n" for part in (workspace, path, "env: A"))
    assert record.read_text() == f"wt trust 1\n{parts}"
