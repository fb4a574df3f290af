import json

from wt.cli import main
from wt.policy import explanation


def test_each_rule_has_its_origin(load, workspace):
    env = {"WT_PROVIDER_BASE_URL": "https://b.com", "OPENAI_API_KEY": "hunter2"}
    policy = load(
        "audit: true\nnetwork: a.com\ndocker: {io_uring: true}", agent="codex", env=env, backend="docker"
    )
    report, text = explanation.as_json(policy), explanation.as_text(policy)
    origins = {rule["value"]: rule["origin"] for rule in report["rules"]}
    expected = {
        "a.com": "declared",
        "b.com": "derived",
        "chatgpt.com": "suppressed",
        "CODEX_HOME": "automatic",
    }
    assert expected.items() <= origins.items()
    assert (report["domains"], report["network_need"]) == (["a.com", "b.com"], "https")
    assert [entry["value"] for entry in report["derived"]] == ["b.com"]
    assert {entry["kind"] for entry in report["drilled"]} == {"write_dir", "env"}
    assert f"{workspace}/config.yaml:2" in text and "docker +iouring" in text
    assert "`wt egg exec` does not act on it" in text
    assert "hunter2" not in text + json.dumps(report)


def test_an_untrusted_file_is_shown_as_such(write, capsys):
    write("egg.yaml", "env: TOKEN")
    assert main(["egg", "explain", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["untrusted"] == ["reads the variable TOKEN"]


def test_the_schema_is_printed(capsys):
    assert main(["egg", "explain", "--schema"]) == 0
    assert json.loads(capsys.readouterr().out)["title"] == "egg.yaml"
