import gzip
import os
import resource
import signal
import stat
from asyncio import run

import pytest

from tests.sandbox.eggs import eventually
from tests.terminal.terminals import holder_pid, start
from wt._errors import WtError
from wt._paths import state_dir
from wt.terminal import client, files, history, protocol, store


def shows(terminal, text):
    return run(client.wait(terminal, contains=text, timeout=60)) == "matched"


def ended(terminal):
    eventually(lambda: not store._is_held(terminal.directory))
    return store.load(terminal.directory)


def test_screen_scrollback_and_status_outlive_the_holder():
    terminal = start("seq 100; read line; echo got $line; exit 7")
    run(client.send(terminal, "é\r"))
    assert (ended(terminal).state, ended(terminal).status) == ("exited", 7)
    saved = run(client.read(terminal))
    assert saved["screen"].endswith("got é")
    assert "\n2\n3\n" in saved["text"]
    assert "\n2\n" not in saved["screen"]
    with pytest.raises(WtError, match="has ended"):
        run(client.send(terminal, "x"))


def test_files_are_private_and_meta_stays_text():
    terminal = start("sleep 60", meta={"name": "a\nowner=root%41\udcff", "owner": "me"})
    assert {stat.S_IMODE(path.stat().st_mode) for path in terminal.directory.iterdir()} == {0o600}
    assert store.load(terminal.directory) == terminal


def test_a_deep_state_directory_works(home, monkeypatch):
    monkeypatch.setenv("WINGTHING_DIR", str(home / ("d" * 200)))
    assert shows(start("echo deep; sleep 60"), "deep")


def test_a_query_is_answered_while_nobody_is_attached():
    assert shows(start(r"stty raw -echo; printf '\033[6n'; head -c 6 | tr -d '\033'; sleep 60"), "[1;1R")


def test_stop_ends_a_command_that_ignores_it():
    terminal = start("trap '' HUP TERM; echo ready; sleep 60")
    assert shows(terminal, "ready")
    assert run(client.stop(terminal))["status"] == 137


def test_waiting_for_silence_and_timing_out():
    terminal = start("sleep 60")
    assert run(client.wait(terminal, idle=0.1, timeout=30)) == "idle"
    assert run(client.wait(terminal, contains="never", timeout=0.1)) == "timeout"


def test_idle_timeout_stops_it_and_says_so():
    terminal = ended(start("sleep 60", idle_timeout=0.3))
    assert terminal.status == 129
    assert "idle_timeout" in terminal.saved_screen()["text"]


def test_a_killed_holder_is_lost_and_not_running():
    terminal = start("sleep 60")
    os.kill(holder_pid(terminal), signal.SIGKILL)
    assert ended(terminal).state == run(client.describe(terminal))["state"] == "lost"


def test_a_full_disk_ends_no_command_and_loses_no_status():
    terminal = start("read line; seq 200000; read line; exit 3", record=True)
    assert run(client.describe(terminal))["state"] == "running"
    resource.prlimit(holder_pid(terminal), resource.RLIMIT_FSIZE, (0, -1))
    run(client.send(terminal, "\r"))
    assert shows(terminal, "200000")
    assert run(client.describe(terminal))["unrecorded_bytes"] > 0
    run(client.send(terminal, "\r"))
    assert run(client.wait(terminal, timeout=30)) == "exited"
    assert run(client.describe(terminal))["status"] == 3
    resource.prlimit(holder_pid(terminal), resource.RLIMIT_FSIZE, (-1, -1))
    assert ended(terminal).status == 3


def test_a_recording_has_the_output_and_not_what_was_typed():
    terminal = start("stty -echo; echo asking; read password; echo done", record=True)
    assert shows(terminal, "asking")
    run(client.send(terminal, "secret\r"))
    assert (
        gzip.decompress((ended(terminal).directory / files.RECORDING).read_bytes()) == b"asking\r\ndone\r\n"
    )


def test_history_on_disk_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "_RECORDING_BYTES", 1 << 20)
    recording = history.Recording(str(tmp_path))
    for _ in range(20):
        recording.add(os.urandom(300_000))
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 2 << 20

    monkeypatch.setattr(store, "KEPT_AFTER_EXIT", 1)
    running, _, last = start("sleep 60"), ended(start("true")), ended(start("true"))
    store.prune(state_dir())
    assert [terminal.id for terminal in store.terminals(state_dir())] == [running.id, last.id]


def frame(body):
    return protocol.HEADER.pack(protocol.MESSAGE, len(body)) + body


@pytest.mark.parametrize(
    "sent",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        protocol.HEADER.pack(protocol.MESSAGE, 1 << 31),
        frame(b"not json"),
        frame(b"[]"),
        frame(b"[" * 100_000),
        protocol.data(b"typed before any handshake\r"),
        protocol.message(version=1, token="wrong\udcff", mode="control", cols=80, rows=24),
        protocol.message(version=2),
    ],
    ids=lambda sent: ascii(sent[:20]),
)
def test_bad_input_gets_an_error_and_harms_nobody(sent):
    terminal = start("read line")
    silent, _ = terminal.connect()
    connection, _ = terminal.connect()
    with silent, connection:
        silent.send(b"M\0")
        connection.settimeout(30)
        connection.sendall(sent)
        assert b'"error"' in connection.recv(4096)
        assert run(client.describe(terminal))["state"] == "running"


def test_a_watcher_cannot_type():
    terminal = start("read line")
    connection, token = terminal.connect()
    with connection:
        connection.settimeout(30)
        connection.sendall(protocol.message(version=1, token=token, mode="watch") + protocol.data(b"\r"))
        assert b"may not send" in connection.makefile("rb").read()
    assert run(client.wait(terminal, timeout=0.3)) == "timeout"


def test_names_and_prefixes_find_one_terminal():
    old, new = ended(start("true", meta={"name": "build"})), start("sleep 60", meta={"name": "build"})
    assert store.find([old, new], "build") == new
    assert store.find([old, new], old.id[:7]) == old
    with pytest.raises(WtError, match="no session"):
        store.find([old, new], "")
