"""What someone meets who types the manual's commands in the wrong place or order."""

import os
from pathlib import Path

import pytest

from wt._paths import state_dir
from wt.cli import main


@pytest.fixture
def run(capsys):
    return lambda line: (main(line.split()), capsys.readouterr().err)


@pytest.mark.parametrize("command", ["user list", "audit", "token list --json", "user remove a@example.com"])
def test_an_operator_under_the_wrong_account_is_told_and_gets_no_empty_backup(run, workspace, command):
    assert "no roost has run in" in run(f"roost {command}")[1]
    assert run("roost backup copy.db")[0] == 1
    assert not Path("copy.db").exists()


@pytest.mark.parametrize("command", ["user add a@example.com", "org create acme"])
def test_a_roost_can_be_prepared_before_its_first_start(run, workspace, command):
    assert run(f"roost {command}")[0] == 0
    assert run("roost user list") == (0, "")
    assert run("roost backup copy.db") == (0, "")


def test_a_backup_into_a_closed_directory_names_an_open_one(run, workspace, monkeypatch):
    run("roost org create acme")
    # Root can write anywhere, so the mode would show nothing.
    monkeypatch.setattr(os, "access", lambda path, _: path != str(workspace))
    said = f"wt: this account cannot write in {workspace}\nfix: name a new file in {state_dir()}\n"
    assert run("roost backup copy.db") == (1, said)


def test_a_missing_client_secret_is_not_called_a_policy(run, monkeypatch):
    for name, value in (("ISSUER", "http://127.0.0.1:1"), ("CLIENT_ID", "wt"), ("CLIENT_SECRET_FILE", "/no")):
        monkeypatch.setenv(f"WT_ROOST_OIDC_{name}", value)
    status, said = run("roost start")
    assert status == 1 and said.startswith("wt: /no: cannot read it: No such file")


def test_a_link_needs_a_portal_and_not_a_wings_secret(run):
    assert run("serve --link")[1].endswith("fix: run `wt serve --local` first\n")


def test_an_unknown_agent_gets_the_known_ones_and_a_way_to_run_any_program(run):
    status, said = run("egg aider")
    assert status == 2 and "claude, codex" in said and "wt egg exec --" in said
