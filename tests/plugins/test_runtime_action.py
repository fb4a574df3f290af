"""The controller's half of the runtime role, with a scripted host."""

import importlib
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import yaml

from wt import PolicyError, WtError
from wt.fleet import bundle

action = importlib.import_module("plugins.action.runtime")
RELEASE = "a" * 16


@pytest.mark.parametrize("nothing", [None, "", " \n", {}])
def test_an_empty_variable_means_no_ceiling(nothing):
    assert action.ceiling_text(nothing) == ""


def test_a_mapping_and_text_give_the_same_ceiling():
    text = "# ours\nresources: {memory: 2GB}\n"
    assert action.ceiling_text(text) == text
    assert yaml.safe_load(action.ceiling_text({"resources": {"memory": "2GB"}})) == yaml.safe_load(text)


def test_a_bad_ceiling_is_refused_under_the_variables_name():
    with pytest.raises(PolicyError, match="wt_runtime_policy"):
        action.ceiling_text({"resource": {"memory": "2GB"}})
    with pytest.raises(WtError, match="neither a mapping nor text"):
        action.ceiling_text(["deny:~/.ssh"])


@pytest.mark.parametrize(
    ("installed", "answers", "check", "uploads"),
    [
        pytest.param([RELEASE], [RELEASE], False, 0, id="nothing to change"),
        pytest.param([RELEASE], [None, RELEASE], False, 0, id="other settings"),
        pytest.param([], [None, RELEASE], False, 1, id="bare"),
        pytest.param([], [None, RELEASE], True, 0, id="check mode"),
        pytest.param([RELEASE], [None, None, RELEASE], False, 1, id="damaged"),
    ],
)
def test_the_bundle_travels_only_to_a_host_that_lacks_it(monkeypatch, installed, answers, check, uploads):
    monkeypatch.setattr(bundle, "build", lambda *_: SimpleNamespace(path="b", release=RELEASE, sha256="0"))
    facts = {"python": "3.13", "machine": "x86_64", "installed": installed, "extras": [], "changed": False}
    plugin = Mock(_task=SimpleNamespace(check_mode=check, args={}))
    plugin.call.side_effect = [{**facts, "release": answer} for answer in answers]
    assert action.ActionModule.perform(plugin)["release"] == RELEASE
    assert (plugin.call.call_count, plugin.upload.call_count) == (len(answers), uploads)
