import pytest

from wt._errors import WtError
from wt.access import clients
from wt.wing import config, credentials


def test_an_upstream_file_is_read(home):
    text = """
wing_id: 0123456789abcdef01234567
roost: https://example.com
paths: [~/a, {path: /srv/b, members: [someone@example.com]}]
root: /ignored
idle_timeout: 1h30m
direct_mcp: {allow_grants: [terminal.read], max_sessions: 4}
zzz: 1
"""
    for spelling in (text, "\ufeff" + text.replace("\n", "\r\n")):
        found = config.parse(spelling.encode(), "wing.yaml")
        assert (found.paths, found.idle_timeout) == ((f"{home}/a", "/srv/b"), 5400)
        assert not found.allow_unsandboxed
        assert found.warnings == ("wing.yaml:8: 'zzz' is not a known key, and is ignored",)
    assert config.parse("root: /srv", "wing.yaml").paths == ("/srv",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path: [/srv]", "write paths"),
        ("paths: [project]", "relative"),
        ("paths:\n# - /srv", "has no value"),
        ("paths: ['']", "only empty"),
        ("paths: [{members: []}]", "has no path"),
        ("paths: /a, /b", "more than one"),
        ("allow_unsandboxed: 1", "true or false"),
        ("idle_timeout: 30", "write 30s"),
        ("trace: true", "'trace' is not supported"),
        ("agent_settings: {claude: x}", "'agent_settings' is not supported"),
        ("org: my team", "is not an organisation's name"),
        ("hosted_relay:", "has no value"),
        ("admins: a@example.com, b@example.com", "is not one email address"),
        ("paths: [{path: /srv, members: ['*@example.com']}]", "is not one email address"),
        ("paths: [{path: /srv, members: }]", "nobody in it"),
        ("paths: [{path: /srv, members: ['']}]", "nobody in it"),
        ("direct_mcp: true", "must be a mapping"),
        ("direct_mcp: {disable: true}", "is not a known key"),
        ("direct_mcp: {allow_grants: }", "has no value"),
        ("direct_mcp: {allow_grants: [], deny_grants: [wing.read]}", "both"),
        ("direct_mcp: {deny_grants: [terminal.strat]}", "is not one of"),
        ("direct_mcp: {allow_grants: [operator]}", "is not one of"),
        ("direct_mcp: {max_sessions: -1}", "whole number"),
        ("direct_mcp: {max_spawns_per_hour: 100001}", "too large"),
        ("direct_mcp: {allow_grants: [agent.read], deny_grants: [agent.run]}", "both"),
        ("direct_mcp: {max_sessions: -1}", "whole number"),
        ("direct_mcp: {max_sessions: 5000}", "too large"),
        ("direct_mcp: {enabled: true}", "not a known key"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(WtError, match=f"(?s)wing.yaml:1: .*{message}"):
        config.parse(text, "wing.yaml")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", 'paths: ["/n"]\n'),
        ("# a\nlabel: x", '# a\nlabel: x\npaths: ["/n"]\n'),
        ("paths:\n  - /a\n  - path: /b\n# kept\nlabel: x\n", 'paths: ["/n"]\n# kept\nlabel: x\n'),
        ("paths: [/a]  # kept\r\n", 'paths: ["/n"]  # kept\r\n'),
        ("paths:\nlabel: x\n", 'paths: ["/n"]\nlabel: x\n'),
        ('{"label": "x"}', '{paths: ["/n"], "label": "x"}'),
    ],
)
def test_a_change_keeps_the_rest(before, after):
    assert config.with_settings(before.encode(), "wing.yaml", {"paths": ["/n"]}) == after


@pytest.mark.parametrize(
    "text",
    [
        "KEY=s3cret",
        "KEY: [s3cret]",
        "s3cret-: x",
        "KEY: 's3cret",
        "PATH: s3cret",
        "KEY: s3cret\u200b",
        'KEY: "s3cret\\0"',
    ],
)
def test_no_error_quotes_a_credential(text):
    with pytest.raises(WtError) as refusal:
        credentials.parse(text, "credentials.yaml")
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "module"), {"wing": config, "clients": clients, "credentials": credentials}.items()
)
def test_a_file_that_eggs_could_reach_through_a_link_is_refused(home, name, module):
    state = home / "state"
    state.mkdir()
    (home / "dotfile").touch(0o600)
    (state / f"{name}.yaml").symlink_to(home / "dotfile")
    with pytest.raises(WtError, match="not hidden from eggs"):
        module.load(str(state))
