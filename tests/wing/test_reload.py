"""A file that is caught in the middle of a save widens nothing, whoever reads it."""

import os
import shutil
from pathlib import Path

import pytest

from tests.wing import wings
from tests.wing.wings import cli, client, refused
from wt._paths import state_dir
from wt.wing import provision, service

RULES = {"wing": "locked: true", "clients": "require_client: true"}
NO_RULES = {"wing": "{}", "clients": "clients: {}"}
MISHAPS = pytest.mark.parametrize("text", [None, "", "\ufeff\r\n", "# a comment\n", "---\n"])


def spoil(name, text):
    path = wings.write(f"{name}.yaml", text or "")
    if text is None:
        path.unlink()
    return path


def is_open():
    with wings.connect() as connection:
        return "error" not in connection.welcome


@MISHAPS
@pytest.mark.parametrize("name", RULES)
def test_the_earlier_rules_stay_until_they_are_dropped_on_purpose(name, text):
    wings.serve(**{name: RULES[name]})
    path = spoil(name, text)
    for _ in range(2):
        assert f"write '{NO_RULES[name]}'" in wings.configure()
        assert not is_open()
    assert wings.configure(**{name: NO_RULES[name]}) == ""
    assert is_open()
    path.unlink()
    assert wings.configure() == ""


def test_rules_that_came_with_a_reload_stay_too():
    wings.serve()
    assert wings.configure() == wings.configure(wing="locked: true") == ""
    spoil("wing", None)
    assert "gone or empty" in wings.configure()
    refused("locked", client(), "wing_list")


def test_a_state_directory_that_was_emptied_unlocks_nothing():
    wings.write("wing.yaml", "locked: true")
    wing = service.Wing(service.read_settings(state_dir(), {}), {})
    shutil.rmtree(state_dir())
    wing.reload()
    assert wing.settings.rules.locked
    assert "restart" in wing.status()["reload_error"]


@MISHAPS
def test_a_start_takes_the_files_as_they_are(text):
    wings.serve(**RULES)
    wings.stop_serving()
    spoil("wing", text)
    spoil("clients", None)
    wings.serve()
    assert is_open()


@pytest.mark.parametrize("text", [None, ""])
def test_a_command_does_not_replace_the_lost_file_with_its_one_key(text):
    wings.start(wing="locked: true")
    path = spoil("wing", text)
    assert "gone or empty" in cli("wing", "config", "set", "label=x", status=1)
    assert not path.exists() or not path.read_text()
    assert not is_open()


@pytest.mark.namespaces
def test_with_no_wing_an_emptied_file_starts_no_session():
    wings.write("wing.yaml", "audit: true")
    cli("terminal", "-d", "--", "true")
    path = spoil("wing", "")
    assert "gone or empty" in cli("terminal", "-d", "--", "true", status=1)
    path.unlink()
    cli("terminal", "-d", "--", "true")


def test_the_role_takes_its_files_away_on_purpose():
    wings.start()
    directory = provision.StateDirectory(state_dir())
    directory.apply({"wing.yaml": "paths: [/srv]", "clients.yaml": RULES["clients"]})
    assert not is_open()
    directory.apply({})
    assert not {"wing.yaml", "clients.yaml"} & set(os.listdir(state_dir()))
    assert is_open()
    assert client()("wing_list")["wings"][0]["paths"] == []


@pytest.mark.parametrize("text", [None, ""])
def test_a_provision_that_finds_the_file_lost_keeps_the_lock(text):
    wings.start(wing="locked: true")
    directory = provision.StateDirectory(state_dir())
    directory.apply({"wing.yaml": "label: one"})
    spoil("wing", text)
    directory.apply({"wing.yaml": "label: one"})
    assert wings.configure() == ""
    assert not is_open()


def test_an_accounts_file_comes_back_with_its_rules_even_if_it_is_refused():
    wings.write("wing.yaml", "paths: [/srv]\naudit:\nlocked: true\n")
    directory = provision.StateDirectory(state_dir())
    directory.apply({"wing.yaml": "label: one"})
    directory.apply(None)
    assert Path(state_dir(), "wing.yaml").read_text() == "paths: [/srv]\naudit:\nlocked: true\n"
