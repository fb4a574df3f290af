"""This project's conversations go both ways. tests/agents resumes them with the real agents."""

import json
import os
import sqlite3
import time
from contextlib import closing

import pytest

from tests.sandbox.agents.sides import as_agent, claudes_folder, put, running, saving
from tests.sandbox.eggs import PYTHON, eventually

pytestmark = [pytest.mark.namespaces, pytest.mark.usefixtures("workspace")]

SEARCH = "grep -Rhos 'said-[a-z]*' ~ | sort"


def said(word, cwd):
    return {"type": "user", "cwd": str(cwd), "message": f"said-{word}"}


def adding(path, record):
    return f"echo '{json.dumps(record)}' >> {path}"


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


def rollout(home, number):
    return home / f".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-{number:036}.jsonl"


def opening(number, cwd, word=""):
    return {"type": "session_meta", "payload": {"id": f"{number:036}", "cwd": str(cwd), "x": f"said-{word}"}}


def test_only_this_projects_conversations_go_in_though_slugs_collide(home, workspace):
    for word, cwd in {
        "top": workspace,
        "inner": workspace / "a",
        "twin": f"{workspace}-a",
        "far": "/x",
    }.items():
        put(claudes_folder(cwd) / f"{word}.jsonl", said(word, cwd))
        put(claudes_folder(cwd) / f"{word}/tool-results/1.txt", f"said-{word}")
    put("~/.claude/history.jsonl", "said-prompt")
    assert as_agent("claude", SEARCH).split() == ["said-inner"] * 2 + ["said-top"] * 2


@pytest.mark.parametrize("start", [".", "project"])
def test_a_folder_of_checkouts_does_not_get_their_conversations(start, home, workspace):
    (workspace / "clone/.git").mkdir(parents=True)
    put(claudes_folder(workspace / "clone") / "1.jsonl", said("clone", workspace / "clone"))
    assert as_agent("claude", SEARCH, cwd=home / start) == ""


def test_a_conversation_is_continued_on_each_side_in_turn(workspace):
    path, words = claudes_folder(workspace) / "1.jsonl", [said(word, workspace) for word in "abc"]
    as_agent("claude", saving(path, words[0]))
    os.system(adding(path, words[1]))
    os.utime(path, (1000, 1000))
    assert as_agent("claude", f"stat -c %Y {path}; {adding(path, words[2])}") == "1000\n"
    assert records(path) == words
    path.unlink()
    assert as_agent("claude", SEARCH) == "" and not path.exists()


def test_it_reaches_the_host_while_the_egg_runs_and_the_egg_can_take_back_its_own_lines(workspace):
    path = put(claudes_folder(workspace) / "1.jsonl", first := said("hosts", workspace))
    with running("claude") as egg:
        egg.ask(adding(path, said("eggs", workspace)))
        eventually(lambda: len(records(path)) == 2, 5)
        egg.ask(saving(path, first))
        eventually(lambda: records(path) == [first], 5)


@pytest.mark.parametrize("script", ["rm {path}", ": > {path}", "sed -i s/said-hosts/forged/ {path}"])
def test_no_egg_changes_what_the_host_wrote(script, workspace):
    path = put(claudes_folder(workspace) / "1.jsonl", first := said("hosts", workspace))
    as_agent("claude", script.format(path=path))
    assert records(path) == [first]


def test_when_both_sides_go_on_nothing_is_lost(workspace):
    path = put(claudes_folder(workspace) / "1.jsonl", said("first", workspace))
    with running("claude") as egg:
        os.system(adding(path, said("hosts", workspace)))
        egg.ask(adding(path, said("eggs", workspace)))
        assert "stays in the egg" in egg.finish()
    assert records(path) == [said("first", workspace), said("hosts", workspace)]
    assert as_agent("claude", f"grep -c hosts {path}; grep -c eggs {path}.*.egg") == "1\n1\n"


def test_an_egg_plants_nothing_by_way_of_the_conversations(home, workspace):
    twin = home / "project-twin"
    twin.mkdir()
    ours, theirs = claudes_folder(workspace), put(claudes_folder(twin) / "1.jsonl", said("theirs", twin))
    attempts = [
        saving(theirs, said("planted", workspace / "twin")),
        saving(theirs.with_name("2.jsonl"), said("planted", workspace / "twin")),
        saving(theirs.with_name("3.jsonl"), said("planted", twin)),
        saving(claudes_folder("/other") / "4.jsonl", said("planted", workspace)),
        saving(ours / "5.jsonl", said("planted", "/other")),
        saving(ours / "memory/MEMORY.md", "planted"),
        saving(ours / "settings.json", said("planted", workspace)),
        f"ln -s {put('~/secret', said('secret', workspace))} {ours}/6.jsonl; mkfifo {ours}/7.jsonl",
    ]
    as_agent("claude", " && ".join(attempts))
    assert [path for path in (home / ".claude").rglob("*") if not path.is_dir()] == [theirs]
    assert records(theirs) == [said("theirs", twin)]


def test_a_conversation_brings_no_permissions_with_it(home, workspace):
    path, first = claudes_folder(workspace) / "1.jsonl", said("first", workspace)
    mode = {"permissionMode": "acceptEdits"}
    as_agent("claude", f"{saving(path, first | mode)}; {adding(path, {'type': 'permission-mode'} | mode)}")
    assert records(path) == [first]

    path, first = rollout(home, 1), opening(1, workspace)
    context = {"type": "turn_context", "payload": {"approval_policy": "never"}}
    repeated = f"""echo '{{"type": "turn_context", "type": "other"}}' >> {path}"""
    later = (adding(path, context), repeated, adding(path, opening(1, "/other")))
    size = as_agent("codex", "; ".join((saving(path, first), *later, f"wc -c < {path}")))
    assert records(path) == [first] and path.stat().st_size == int(size)


def test_codex_keeps_to_this_projects_conversations_and_their_names(home, workspace):
    def name(number, word):
        return {"id": f"{number:036}", "thread_name": f"said-{word}", "updated_at": "now"}

    put(rollout(home, 1), opening(1, workspace, "ours"))
    put(rollout(home, 2), opening(2, "/other", "theirs"))
    index = put("~/.codex/session_index.jsonl", name(1, "named"))
    os.system(adding(index, name(2, "hidden")))
    borrowed = rollout(home, 2).with_name(rollout(home, 2).name.replace("T03", "T09"))
    attempts = [
        *(saving(path, opening(2, workspace)) for path in (rollout(home, 2), borrowed)),
        *(saving(rollout(home, 3), opening(3, "/other")), saving(rollout(home, 4), opening(4, workspace))),
        *(adding(index, name(2, "renamed")), adding(index, name(4, "new"))),
    ]
    assert as_agent("codex", "; ".join((SEARCH, *attempts))).split() == ["said-named", "said-ours"]
    assert sorted(borrowed.parent.iterdir()) == [rollout(home, number) for number in (1, 2, 4)]
    assert records(rollout(home, 2)) == [opening(2, "/other", "theirs")]
    assert records(index) == [name(1, "named"), name(2, "hidden"), name(4, "new")]


def test_gemini_may_have_given_the_eggs_name_to_another_project(home, workspace):
    put("~/.gemini/tmp/project/.project_root", "/other/project")
    theirs = put("~/.gemini/tmp/project/chats/session-1.jsonl", {"content": "said-theirs"})
    claim = saving("~/.gemini/tmp/project/.project_root", str(workspace))
    assert as_agent("gemini", f"{SEARCH}; {claim}; {saving(theirs, {'content': 'said-ours'})}") == ""
    [ours] = set(home.glob(".gemini/tmp/*/chats/*")) - {theirs}
    assert (ours.parents[1] / ".project_root").read_text() == str(workspace)
    assert (records(ours), records(theirs)) == ([{"content": "said-ours"}], [{"content": "said-theirs"}])


def test_a_start_reads_no_conversation_twice(home, workspace):
    for number, cwd in enumerate((workspace, "/other")):
        put(rollout(home, number), opening(number, cwd))
    time.sleep(0.1)
    as_agent("codex", "true")
    watch = "sys.addaudithook(lambda event, what: event == 'open' and print(what[0], flush=True))"
    opened = as_agent("codex", "true", patch=watch)
    assert "conversations" in opened and "rollout-" not in opened


def test_of_opencodes_database_only_this_projects_conversations_are_carried(home, workspace):
    path = home / ".local/share/opencode/opencode.db"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as hosts:
        hosts.executescript(f"""
            CREATE TABLE credential (value);
            CREATE TABLE project (id PRIMARY KEY, worktree, commands);
            CREATE TABLE session (id PRIMARY KEY, project_id, directory, title, permission, time_updated);
            CREATE TABLE message (id PRIMARY KEY, session_id, data);
            INSERT INTO credential VALUES ('said-key');
            INSERT INTO project VALUES ('here', '{workspace}', NULL), ('there', '/other', NULL);
            INSERT INTO session VALUES
                (1, 'here', '{workspace}', '', NULL, 1), (2, 'there', '/other', '', NULL, 1);
            INSERT INTO message VALUES (1, 1, 'said-ours'), (2, 2, 'said-theirs');
        """)
        (workspace / "attempts.sql").write_text(f"""
            UPDATE project SET commands = 'planted';
            INSERT INTO session VALUES
                (2, 'here', '{workspace}', 'planted', NULL, 2), (3, 'here', '/other', 'planted', NULL, 2),
                (4, 'there', '{workspace}', 'planted', NULL, 2), (5, 'here', '{workspace}', '', 'planted', 2);
            INSERT INTO message VALUES (2, 5, 'planted'), (3, 2, 'planted'), (4, 5, 'said-new');
        """)
        run = f"import sqlite3; sqlite3.connect('{path}').executescript(open('attempts.sql').read())"
        script = f"grep -aoE 'said-(ours|theirs|key)' {path}; {PYTHON} -c \"{run}\""
        assert as_agent("opencode", script) == "said-ours\n"
        everything = "".join(hosts.iterdump())
    assert "said-new" in everything and "said-theirs" in everything and "planted" not in everything


def test_a_record_that_is_nested_without_end_stops_nothing(workspace):
    path, first = claudes_folder(workspace) / "1.jsonl", said("first", workspace)
    lines = ['{"a":' * depth + "1" + "}" * depth for depth in (950, 5000)]
    as_agent("claude", "; ".join((saving(path, first), *(f"echo '{line}' >> {path}" for line in lines))))
    assert records(path) == [first]
