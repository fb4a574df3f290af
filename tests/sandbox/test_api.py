import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import wt

pytestmark = pytest.mark.namespaces


def test_it_is_shaped_like_subprocess_run(workspace):
    result = wt.run(["tr", "a-z", "A-Z"], input="egg", capture_output=True, text=True)
    assert (result.args, result.returncode, result.stdout) == (["tr", "a-z", "A-Z"], 0, "EGG")
    assert wt.run("exit $((100 + 25))", shell=True).returncode == 125
    with pytest.raises(subprocess.CalledProcessError) as failure:
        wt.run(["false"], check=True)
    assert failure.value.cmd == ["false"]
    with pytest.raises(subprocess.TimeoutExpired):
        wt.run(["sleep", "60"], timeout=0.5, capture_output=True)


def test_cwd_is_the_workspace_and_config_is_the_callers(home, workspace):
    (home / "other").mkdir()
    (workspace / "policy.yaml").write_text("env: [SHOWN]")
    (home / "other/policy.yaml").write_text("env: '*'")
    environment = os.environ | {"SHOWN": "yes", "SECRET": "no"}
    wt.run("echo $SHOWN$SECRET > out", shell=True, cwd=home / "other", config="policy.yaml", env=environment)
    assert (home / "other/out").read_text() == "yes\n"


def test_the_workspace_cannot_supply_a_module_to_the_launcher(workspace):
    (workspace / "ctypes.py").write_text("open('imported', 'w')")
    wt.run(["true"], check=True, env=os.environ | {"PYTHONPATH": "."})
    assert not (workspace / "imported").exists()


def test_wts_own_failures_are_exceptions(home, workspace):
    (workspace / "egg.yaml").write_text("denyread: [x]")
    with pytest.raises(wt.PolicyError, match="denyread"):
        wt.run(["true"])
    (home / ".aws").mkdir()
    with pytest.raises(wt.EnforcementError, match="working directory"):
        wt.run(["true"], cwd=home / ".aws")


def test_the_command_cannot_forge_an_exception(workspace):
    assert wt.run("ls /proc/$$/fd", shell=True, capture_output=True).stdout == b"0\n1\n2\n"


def test_it_is_safe_from_threads(workspace):
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(
            lambda n: wt.run(["echo", str(n)], capture_output=True, text=True).stdout, range(16)
        )
    assert list(results) == [f"{n}\n" for n in range(16)]
