"""A stand-in collection and a real sshd, so that the controller is tested without provisioning anything."""

import getpass
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from tests.fleet.servers import serve

ROOT = Path(__file__).parents[2]
WITH_STAND_IN = """
import sys
import wt.fleet.collection
from wt.cli import main
wt.fleet.collection.collection_dir = lambda: {collection!r}
{prelude}
sys.exit(main())
"""


@pytest.fixture
def provision_command(tmp_path):
    """The command line of `wt fleet provision`, with the given tasks in place of the roles."""

    def command(tasks, *arguments, prelude=""):
        playbooks = tmp_path / "collection" / "playbooks"
        playbooks.mkdir(parents=True, exist_ok=True)
        play = {"hosts": "all", "gather_facts": False, "tasks": tasks}
        (playbooks / "provision.yml").write_text(yaml.safe_dump([play]))
        script = WITH_STAND_IN.format(collection=str(playbooks.parent), prelude=prelude)
        return [sys.executable, "-c", script, "fleet", "provision", *map(str, arguments)]

    return command


@pytest.fixture
def provision(provision_command, tmp_path):
    def run(tasks, *arguments, prelude="", stdin="", **environment):
        return subprocess.run(
            provision_command(tasks, *arguments, prelude=prelude),
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(ROOT), **environment},
            input=stdin,
            capture_output=True,
            text=True,
            start_new_session=True,
        )

    return run


@dataclass
class Sshd:
    """Started by ssh itself, on a pipe, so nothing listens."""

    command: str
    directory: Path

    def inventory(self, known_hosts, ssh_options="", **variables):
        config = self.directory / "ssh_config"
        config.write_text(f"ProxyCommand {self.command}\nUserKnownHostsFile {known_hosts}\n")
        host = {
            "ansible_host": "127.0.0.1",
            "ansible_user": getpass.getuser(),
            "ansible_private_key_file": str(self.directory / "user"),
            "ansible_ssh_args": f"-F {config} {ssh_options}",
            "ansible_remote_tmp": str(self.directory / "remote"),
            **variables,
        }
        path = self.directory / "inventory.yml"
        path.write_text(yaml.safe_dump({"all": {"hosts": {"server": host}}}))
        return path

    def known_hosts(self, key):
        path = self.directory / "known_hosts"
        path.write_text(f"127.0.0.1 {(self.directory / f'{key}.pub').read_text()}")
        return path


@pytest.fixture
def sshd(tmp_path):
    program = shutil.which("sshd", path="/usr/sbin:/usr/bin")
    if program is None:
        pytest.skip("needs the openssh-server package")
    if os.geteuid() == 0:
        # Root's sshd insists on this, and only its service makes it.
        os.makedirs("/run/sshd", exist_ok=True)
    for key in ("host", "user", "stranger"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    config = tmp_path / "sshd_config"
    config.write_text(
        f"HostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\nSetEnv HOME={tmp_path}\n"
        "StrictModes no\nPasswordAuthentication no\n"
    )
    return Sshd(f"{program} -i -f {config}", tmp_path)


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("servers")) as running:
        yield running
