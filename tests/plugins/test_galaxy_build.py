import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
LOCATE = """
from ansible_collections.wt.fleet.plugins.module_utils.host import converge
from ansible_collections.wt.fleet.plugins.plugin_utils.package import import_wt
print(converge.__file__, import_wt("wt.fleet.bundle").__file__, sep="\\n")
"""


def run(*arguments, cwd):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_galaxy_install_carries_its_own_controls_and_bundle_builder(tmp_path):
    run("-m", "ansible", "galaxy", "collection", "build", ROOT, cwd=tmp_path)
    (archive,) = tmp_path.glob("*.tar.gz")
    run(
        "-m", "ansible", "galaxy", "collection", "install", "--offline", "-p", tmp_path, archive, cwd=tmp_path
    )
    # With no .pth file read, as under an Ansible that has never heard of wt.
    script = f"import sys; sys.path += {[p for p in sys.path if p.endswith('site-packages')]}\n{LOCATE}"
    controls, builder = map(os.path.realpath, run("-S", "-c", script, cwd=tmp_path).splitlines())
    collection = tmp_path.resolve() / "ansible_collections/wt/fleet"
    assert (controls, builder) == (f"{collection}/wt/host/converge.py", f"{collection}/wt/fleet/bundle.py")
