"""A daemon of the account's own, found through DOCKER_HOST."""

import subprocess
import sys
from pathlib import Path

import pytest

SOCKET = "unix:///run/user/1000/docker.sock"
START = f"""
set -e
sudo apt-get -qq update
sudo apt-get -qq install --no-install-recommends rootlesskit slirp4netns uidmap > /dev/null
grep -q ^lab: /etc/subuid || sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 lab
systemd-run --user --unit rootless -p Delegate=yes -p Type=notify -p NotifyAccess=all -p TimeoutSec=300 \
    -E PATH=/usr/sbin:/usr/bin /usr/share/docker.io/contrib/dockerd-rootless.sh --iptables=false --bridge=none
image=$(docker -H {SOCKET} load -q -i small.tar)
docker -H {SOCKET} tag "${{image##* }}" wt-sandbox
"""


@pytest.fixture
def rootless(host, lab):
    small = subprocess.check_output(
        [sys.executable, Path(__file__).parents[2] / "shared/small_image.py"], text=True
    )
    subprocess.run(["scp", "-F", lab.facts["ssh_config"], small.strip(), f"{lab.name}:small.tar"], check=True)
    host.check_output("sh -c %s", START)
    yield f"DOCKER_HOST={SOCKET}"
    host.check_output("systemctl --user stop rootless")


def test_the_caller_owns_the_files_and_the_hardening_holds(host, rootless):
    line = "touch by-rootless; cat /sys/fs/cgroup/pids.max"
    line += "; grep -E 'CapEff|Seccomp:' /proc/self/status; ls /sys/class/net"
    line += "; echo eggs >> ~/.cache/pip/layered; cat ~/.cache/pip/layered"
    host.check_output("mkdir -p .cache/pip; echo hosts > .cache/pip/layered")
    result = host.run(
        f"mkdir -p project; cd project; {rootless} wt egg exec --backend docker -- sh -c %s", line
    )
    assert result.stdout.split() == [
        "512",
        "CapEff:",
        "0000000000000000",
        "Seccomp:",
        "2",
        "lo",
        "hosts",
        "eggs",
    ], result.stderr
    assert host.check_output("cat .cache/pip/layered") == "hosts"
    assert host.file("project/by-rootless").user == "lab"
