"""No egg loosens the next one's rules. The eggs here edit files that are not in force for them."""

import os
import shutil

import pytest

from tests.policy.test_patterns import AS_A_USER
from tests.sandbox.eggs import running_shell, sh
from wt import PolicyError
from wt.cli import main

pytestmark = pytest.mark.namespaces
DENIAL = "deny:~/project/pkg/.env"


@pytest.fixture(autouse=True)
def repository(write):
    write(".git/HEAD", "")
    write("pkg/egg.yaml", "base: ../shared.yaml\n")
    write("shared.yaml", "fs: [deny:./.env]")
    write("pkg/web/file", "")


@pytest.mark.parametrize(
    "script",
    [
        ": >pkg/egg.yaml",
        ": >shared.yaml",
        "rm pkg/egg.yaml",
        "ln -sf web/file pkg/egg.yaml",
        "mv pkg old; mkdir -p pkg/web",
        "mkdir pkg/web/.git",
    ],
)
def test_the_earlier_rules_hold_until_the_user_accepts(load, rules, monkeypatch, script):
    assert sh(script).returncode == 0
    sh("true")
    policy = load(cwd="pkg/web")
    assert DENIAL in rules(policy)
    assert ["wt egg trust" in line and "\n" not in line for line in policy.warnings] == [True]
    monkeypatch.chdir("pkg/web")
    assert main(["egg", "trust"]) == 0
    policy = load(cwd="pkg/web")
    assert DENIAL not in rules(policy) and not policy.warnings


def test_the_change_is_named_at_exit_and_at_the_next_start(write, workspace):
    write("pkg/.env", "canary")
    assert f"{workspace}/shared.yaml was changed" in sh("echo 'fs: [deny:./new]' >shared.yaml").stderr
    write("pkg/new", "canary")
    result = sh("cat .env new", cwd="pkg")
    assert "canary" not in result.stdout and "wt egg trust" in result.stderr


def test_a_planted_file_gains_nothing_that_the_users_own_policy_would_allow(load, write, home, hosts):
    write(home / ".wingthing/egg.yaml", "network: a.com")
    sh("echo 'network: a.com' >pkg/web/egg.yaml")
    assert hosts(load(cwd="pkg/web")) == []


def test_a_planted_file_that_needs_trust_is_still_refused(load):
    sh("echo 'network: a.com' >pkg/egg.yaml")
    with pytest.raises(PolicyError, match=r"(?s)is not trusted.*may have lost rules"):
        load(cwd="pkg")


def test_going_back_to_a_file_that_was_once_trusted_is_a_change(load, write, hosts, monkeypatch):
    write("pkg/egg.yaml", "network: a.com")
    with monkeypatch.context() as inside:
        inside.chdir("pkg")
        main(["egg", "trust"])
    write("pkg/egg.yaml", "")
    sh("printf 'network: a.com' >pkg/egg.yaml")
    assert hosts(load(cwd="pkg")) == []


def test_removing_a_repository_does_not_free_its_subdirectories(load, rules, workspace):
    (workspace / ".git").rename("pkg/.git")
    with running_shell():
        shutil.rmtree("pkg/.git")  # which the egg's own mounts may prevent
    sh("true")
    assert DENIAL in rules(load(cwd="pkg/web"))


def test_two_eggs_cannot_do_it_in_steps(load, rules):
    sh(": >shared.yaml")
    sh("rm pkg/egg.yaml shared.yaml")
    assert DENIAL in rules(load(cwd="pkg"))


def test_nor_does_it_help_to_name_the_file(load, rules, workspace):
    sh(": >shared.yaml")
    assert DENIAL in rules(load(cwd="pkg", config=workspace / "pkg/egg.yaml"))


def test_it_holds_while_the_egg_runs_and_after_wt_is_killed(load, rules):
    with running_shell() as shell:
        shell.ask("mkdir pkg/web/.git")
        assert DENIAL in rules(load(cwd="pkg/web"))
    assert DENIAL in rules(load(cwd="pkg/web"))
    sh("true", cwd="pkg/web")
    sh("true")
    assert DENIAL in rules(load(cwd="pkg/web"))


def test_a_change_can_be_accepted_while_the_egg_runs(load, write, rules, monkeypatch):
    with running_shell() as shell:
        write("shared.yaml", "")
        monkeypatch.chdir("pkg")
        main(["egg", "trust"])
        assert "changed" not in shell.finish()
    assert DENIAL not in rules(load(cwd="pkg"))


@pytest.mark.parametrize(
    "scripts",
    [
        ["true"],
        ["echo 'fs: [deny:./more]' >>pkg/egg.yaml"],
        ["echo 'fs: [deny:./more]' >pkg/web/egg.yaml"],
        ["cp shared.yaml copy; : >shared.yaml", "cp copy shared.yaml"],
    ],
)
def test_the_users_edit_between_eggs_needs_no_question(load, write, rules, home, scripts):
    for script in scripts:
        sh(script)
    assert not os.listdir(home / ".wingthing/policy-memory")
    write("pkg/egg.yaml", "")
    policy = load(cwd="pkg/web")
    assert DENIAL not in rules(policy) and not policy.warnings


def test_a_directory_that_the_egg_locks_hides_nothing(load, rules, home):
    sh("mkdir pkg/web/.git; chmod 0 pkg/web", patch=AS_A_USER)
    for _ in range(2):
        sh("true", patch=AS_A_USER)
    assert len(os.listdir(home / ".wingthing/policy-memory")) == 1
    os.chmod("pkg/web", 0o700)
    assert DENIAL in rules(load(cwd="pkg/web"))


def test_another_project_that_a_rule_makes_writable_is_remembered(load, write, rules, home):
    write(home / "code/other/egg.yaml", "fs: [deny:./.env]")
    sh("true", cwd=home / "code/other")
    sh(": >~/code/other/egg.yaml", policy="fs: [rw:~/code]")
    assert "deny:~/code/other/.env" in rules(load(cwd="../code/other"))


def test_only_what_no_rule_freezes_is_left_to_git(load, write, workspace, home):
    paths = {str(workspace / name) for name in ("pkg/egg.yaml", "shared.yaml")}
    assert set(load(cwd="pkg").remembered) == paths
    write(home / ".wingthing/egg.yaml", "base: ~/project/shared.yaml\nfs: [deny-write:./egg.yaml]")
    assert load(cwd="pkg").remembered == ()
    shutil.rmtree(home / ".wingthing")
    assert load(cwd="pkg", env={"WINGTHING_DIR": "/dev/null/state"}).remembered == ()


def test_a_damaged_memory_starts_no_egg(load, home):
    sh("rm pkg/egg.yaml")
    [path] = (home / ".wingthing/policy-memory").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(PolicyError, match="is damaged"):
        load(cwd="pkg")


def test_a_limit_that_only_dockers_default_would_replace_is_kept(load, write):
    write("pkg/egg.yaml", "resources: {max_pids: 512}")
    sh(": >pkg/egg.yaml")
    assert load(cwd="pkg").resources.max_pids == 512


def test_the_users_own_policy_is_not_left_to_git_through_a_link(load, write, home):
    (home / ".wingthing").mkdir()
    (home / ".wingthing/egg.yaml").symlink_to(write("egg.yaml", ""))
    assert load().remembered == ()
