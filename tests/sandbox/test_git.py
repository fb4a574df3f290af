import os
import subprocess
from pathlib import Path

import pytest

from tests.sandbox.eggs import output, sh

pytestmark = pytest.mark.namespaces

COMMIT = "echo x >> file && git add -A && git commit -qm change"


@pytest.fixture(autouse=True)
def identity(home):
    settings = '[user]\nname = test\nemail = test@example.test\n[protocol "file"]\nallow = always\n'
    (home / ".gitconfig").write_text(settings)


def host(script, cwd):
    return subprocess.run(["sh", "-ec", script], cwd=cwd, check=True, capture_output=True, text=True).stdout


def writable(*paths, **options):
    return output(
        f"for p in {' '.join(map(str, paths))}; do test -w $p && echo $p; done; true", **options
    ).split()


def configurable(*repositories, **options):
    """Those in whose config on the host an egg can put a setting that runs code."""
    output(
        "; ".join(f"printf '[core]\\npager=planted\\n' >> {path}/config" for path in repositories) + "; true",
        **options,
    )
    return [path for path in repositories if "planted" in Path(path, "config").read_text()]


@pytest.fixture
def repository(workspace):
    host(f"git init -q; {COMMIT}", workspace)
    return workspace


def test_a_new_repository_meets_no_placeholder(workspace):
    script = f"git init -q && {COMMIT} && git stash -uq && git ls-files && git status --porcelain"
    assert output(script) == "file\n"
    assert sorted(os.listdir(workspace)) == [".git", "file"]


def test_commits_work_while_hooks_and_config_are_protected(repository):
    output(f"{COMMIT} && git switch -qc topic && git gc -q")
    assert writable(".git/hooks", ".git/objects") == [".git/objects"]
    assert configurable(".git") == []
    assert sh("mv .git moved || mv .git/hooks .git/old || rm .git/config").returncode != 0


def test_an_rw_rule_lifts_just_what_it_names(repository):
    assert writable(".git/hooks", ".git/config", policy="fs: ['rw:./.git/config']") == [".git/config"]
    assert configurable(".git", policy="fs: ['rw:./.git/config']") == [".git"]
    output("git config alias.st status", policy="fs: ['rw:./.git']")


def test_a_redirected_repository_is_reported(repository):
    assert ".git/commondir" in sh("echo ../evil > .git/commondir").stderr
    assert not (repository / ".git/commondir").exists()


def test_submodules_are_protected_too(home, repository):
    host(f"git init -q lib; cd lib; {COMMIT}", home)
    host(f"git submodule -q add {home}/lib vendor/lib; git commit -qm add", repository)
    module = ".git/modules/vendor/lib"
    assert writable(f"{module}/hooks", "vendor/lib/.git") == []
    assert configurable(module) == []
    assert sh("mv .git/modules/vendor .git/modules/old || mv vendor old").returncode != 0
    output(f"cd vendor/lib && {COMMIT}")
    output(COMMIT, cwd=repository / "vendor/lib")
    assert writable(repository / "file", cwd=repository / "vendor/lib") == []
    assert configurable(repository / module, cwd=repository / "vendor/lib") == []


def test_a_linked_worktree_can_commit_and_nothing_more(home, repository):
    host("git worktree add -q ../linked", repository)
    linked = home / "linked"
    output(COMMIT, cwd=linked)
    assert host("git rev-list --count linked", repository) == "2\n"
    git = repository / ".git"
    protected = [
        git / "hooks",
        git / "worktrees/linked/commondir",
        ".git",
        repository / "file",
    ]
    assert writable(*protected, cwd=linked) == []
    assert configurable(git, cwd=linked) == []


@pytest.mark.parametrize("forgery", ["repository", "worktree", "commondir"])
def test_a_forged_git_file_grants_nothing(home, repository, forgery):
    host("git worktree add -q ../linked", repository)
    forged = home / "forged"
    own = forged / "worktrees/x"
    own.mkdir(parents=True)
    (own / "gitdir").write_text(f"{forged}/.git\n")
    (own / "commondir").write_text(f"{repository}/.git\n")
    target = {
        "repository": repository / ".git",
        "worktree": repository / ".git/worktrees/linked",
        "commondir": own,
    }
    (forged / ".git").write_text(f"gitdir: {target[forgery]}\n")
    assert writable(repository / ".git", repository / ".git/worktrees/linked", cwd=forged) == []


def test_a_fifo_in_place_of_git_does_not_hang_the_start(workspace):
    os.mkfifo(workspace / ".git")
    assert output("echo started") == "started\n"


def test_a_worktree_inside_the_workspace_cannot_be_pointed_elsewhere(repository):
    host("git worktree add -q trees/topic", repository)
    assert writable("trees/topic/.git") == []
    output(f"cd trees/topic && {COMMIT}")


def test_a_submodule_named_config_can_commit(home, repository):
    host(f"git init -q lib; cd lib; {COMMIT}", home)
    host(f"git submodule -q add {home}/lib config", repository)
    output(f"cd config && {COMMIT}")
    assert configurable(".git/modules/config") == []


def test_a_decoy_does_not_hide_a_submodule_from_the_next_egg(home, repository):
    host(f"git init -q lib; cd lib; {COMMIT}", home)
    host(f"git submodule -q add {home}/lib logs/viewer", repository)
    output("touch .git/modules/config .git/modules/HEAD")
    assert configurable(".git/modules/logs/viewer") == []


def test_a_checkout_turned_into_a_bare_repository_is_reported(repository):
    assert ": HEAD" in sh("mv .git/HEAD HEAD").stderr
    assert not (repository / "HEAD").exists()


@pytest.mark.parametrize(
    "litter",
    [
        "ln -s .git .git",
        "printf 'gitdir: %05000d' 0 > .git",
        "python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\".git\")'",
        "mkdir -p .git/modules; ln -s loop .git/modules/loop",
        "mkdir -p .git/modules; ln -s . .git/modules/a; ln -s . .git/modules/b",
    ],
)
def test_what_git_could_not_use_does_not_block_the_next_egg(workspace, litter):
    output(litter)
    assert output("echo started") == "started\n"
