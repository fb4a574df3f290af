"""Fixtures for the wing of `agent`, which has no login of its own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
COUNT = 'n=0; while :; do n=$((n + 1)); echo "count $n."; sleep 1; done'


class Wing:
    unit = "wt-wing@agent.service"
    state = "/home/agent/.wingthing"

    def __init__(self, host):
        self._host = host

    def run(self, line, *arguments):
        """A line of shell, as that account, in its project."""
        script = self._host.backend.quote(f"mkdir -p ~/project && cd ~/project && {line}", *arguments)
        return self._host.run("sudo -Hu agent sh -c %s", script)

    def output(self, line, *arguments):
        result = self.run(line, *arguments)
        assert result.rc == 0, result.stdout + result.stderr
        return result.stdout

    @property
    def pid(self):
        return int(self._host.check_output(f"systemctl show --value --property=MainPID {self.unit}"))

    def await_service(self):
        """Without starting it."""
        self._host.check_output(
            "timeout 180 sh -c %s", f"until systemctl is-active {self.unit}; do sleep 1; done"
        )

    def verify(self, *ids):
        result = self.run("wt verify --format json --only %s", ",".join(ids))
        assert result.stdout, result.stderr
        return {check["id"]: check for check in json.loads(result.stdout)["hosts"][0]["results"]}

    def counter_goes_on(self):
        last = int(self.output("wt session read counter").split()[-1].rstrip("."))
        self.output("wt session wait counter -t 90s --contains %s", f"count {last + 2}.")


@pytest.fixture(scope="session")
def wing(host):
    return Wing(host)


@pytest.fixture(scope="session")
def counter(wing):
    """A terminal that the wing started, and the pid of the command in its egg."""
    wing.output("wt terminal -d -n counter -- sh -c %s", COUNT)
    wing.output("wt session wait counter -t 120s --contains 'count 1.'")
    return int(wing.output("pgrep -of '^sh -c n=0'"))


@pytest.fixture(scope="session")
def apply_role(lab):
    """Runs the role alone, at its most talkative. Gives the exit status, and all that was said."""

    def run(*options, **variables):
        command = ["ansible-playbook", "-vvvv", "--diff", "-i", lab.inventory, HERE / "wing_only.yml"]
        environment = os.environ | {"ANSIBLE_VAULT_PASSWORD_FILE": str(HERE / "files/vault-password")}
        result = subprocess.run(
            [*command, "-e", json.dumps(variables), *options],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return result.returncode, result.stdout

    return run
