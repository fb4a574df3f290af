"""A session is as restricted through a wing as it is without one."""

import os
import resource
import stat

import pytest

from tests.wing import wings
from wt._paths import state_dir
from wt.terminal import store
from wt.wing import process

pytestmark = pytest.mark.namespaces


def restrict():
    os.nice(3)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, 1 << 30))


def printed(*arguments, **options):
    session = wings.wt(*arguments, **options).strip()
    return wings.finished(wings.client(operator=True), session).split()


@pytest.mark.parametrize(("wings_umask", "umask"), [(0o022, 0o077), (0o077, 0o002)])
def test_the_callers_umask_limits_and_niceness_hold(wings_umask, umask):
    process.start(state_dir(), {}, umask=wings_umask)
    wings.install_agent("claude", "umask; ulimit -Sn; ulimit -Hn; ulimit -f; nice")
    wanted = [f"{umask:04o}", "200", "300", str(1 << 21), str(min(19, os.nice(0) + 3))]
    for command in (["egg", "claude", "-d"], ["terminal", "-d", "--", "claude"]):
        assert printed(*command, umask=umask, preexec_fn=restrict) == wanted


def test_a_caller_gains_nothing_over_the_wings_own_limits():
    wings.wt("wing", "start", "--local-only", preexec_fn=restrict)
    wanted = ["300", str(min(19, os.nice(0) + 3))]
    assert printed("terminal", "-d", "--", "sh", "-c", "ulimit -Hn; nice") == wanted


def test_a_clients_session_gets_the_wings_umask_and_wts_files_stay_private(home):
    process.start(state_dir(), {}, umask=0)
    assert wings.configure(wing="audit: true") == ""
    assert wings.run(wings.client(), "umask").split() == ["0000"]
    assert printed("terminal", "-d", "--", "sh", "-c", "umask", umask=0) == ["0000"]
    assert len(store.terminals(state_dir())) == 2
    # A project's directory is closed, and what is in it mirrors the egg's HOME.
    own = [path for path in home.glob(".wingthing/**/*") if "projects" not in path.parent.parent.parts]
    assert home / ".wingthing/in-force.wing" in own
    assert [path for path in (home / ".wingthing", *own) if stat.S_IMODE(path.lstat().st_mode) & 0o077] == []


def test_another_home_is_refused_since_it_would_move_every_rule(home, tmp_path):
    wings.serve()
    elsewhere = os.environ | {"HOME": str(tmp_path), "WINGTHING_DIR": state_dir()}
    assert f"this wing's HOME is {home}" in wings.wt("terminal", "-d", "--", "true", env=elsewhere, status=1)
    assert not store.terminals(state_dir())


def test_no_client_can_hand_over_an_environment():
    wings.serve()
    wings.refused("no argument", wings.client(), "terminal_start", environment=["HOME=/"])
    wings.refused("no tool", wings.client(), "session_start", command=["true"], environment=["HOME=/"])
