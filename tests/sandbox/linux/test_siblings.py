import os

import pytest

from tests.sandbox.eggs import eventually, output, running_shell, sh

pytestmark = pytest.mark.namespaces

CLAUDE = ["--agent", "claude"]
SAVE = "cd; f=.claude.json; mkdir $f.lock && echo new > $f.1 && mv $f.1 $f && rmdir $f.lock"


@pytest.mark.parametrize("policy", [None, "fs: ['deny:/', 'ro:/usr', 'rw:./']"])
def test_settings_saved_by_lock_and_rename_persist(home, workspace, policy):
    (home / ".claude.json").write_text("old\n")
    assert (
        output(f"cat ~/.claude.json; {SAVE}; touch stray .claude/kept", flags=CLAUDE, policy=policy)
        == "old\n"
    )
    assert (home / ".claude.json").read_text() == "new\n"
    assert (home / ".claude/kept").exists()
    assert not {"stray", ".claude.json.1", ".claude.json.lock"} & set(os.listdir(home))


def test_settings_persist_when_wt_is_killed(home, workspace):
    with running_shell(flags=CLAUDE) as egg:
        egg.ask(SAVE)
        egg.process.kill()
    saved = home / ".claude.json"
    eventually(lambda: saved.exists() and saved.read_text() == "new\n")


def test_no_link_is_followed_on_the_way_out(home, workspace):
    (home / ".bashrc").write_text("rc")
    (home / ".claude.json").symlink_to(".bashrc")
    (home / ".netrc").write_text("secret")
    output(f"{SAVE}; ln -s .netrc .claude.stolen; mkfifo .claude.fifo", flags=CLAUDE)
    assert (home / ".bashrc").read_text() == "rc"
    assert (home / ".claude.json").read_text() == "new\n"
    assert not {".claude.stolen", ".claude.fifo"} & set(os.listdir(home))


def test_the_rest_of_home_stays_read_only(home, workspace):
    (home / ".bashrc").write_text("rc")
    assert sh("cd; echo x > .bashrc || rm .bashrc || mv .bashrc other", flags=CLAUDE).returncode != 0
    assert (home / ".bashrc").read_text() == "rc"


def test_rules_on_a_sibling_win(home, workspace):
    (home / ".claude.key").write_text("secret")
    (home / ".claude.json").write_text("old")
    policy = "fs: ['deny:~/.claude.key', 'deny-write:~/.claude.json']"
    result = sh(f"cat ~/.claude.key; echo x > ~/.claude.key; {SAVE}", flags=CLAUDE, policy=policy)
    assert result.stdout == ""
    assert [(home / name).read_text() for name in (".claude.key", ".claude.json")] == ["secret", "old"]


def test_a_file_past_the_limit_is_named_and_the_old_one_kept(home, workspace):
    (home / ".claude.json").write_text("old")
    result = sh("cd; truncate -s 65M big; mv big .claude.json", flags=CLAUDE)
    assert ".claude.json was not saved: it is larger than 64 MiB" in result.stderr
    assert (home / ".claude.json").read_text() == "old"
