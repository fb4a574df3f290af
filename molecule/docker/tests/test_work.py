"""A coding agent's work in the whole image, and the opt-ins."""

import json

TOOLS = """
set -e
cd /tmp
echo 'int main(void) { return 42; }' > answer.c
make -s answer
./answer || echo "built $?"
echo "$(id -un) awk" | awk '{ print $1, $2 }'
python3 -c 'import ssl; print("roots", ssl.create_default_context().cert_store_stats()["x509_ca"] > 100)'
node -e 'new WebAssembly.Memory({initial: 1}); console.log("node")'
echo '{"tool": "jq"}' | jq -r .tool | rg jq
git init -q repository && ssh -V 2> /dev/null && curl --version > /dev/null && echo rest
"""

SIGNING = """
set -e
mkdir signed && cd signed && git init -q
for key in signing login; do ssh-keygen -qt ed25519 -N '' -f ~/$key; ssh-add -q ~/$key; rm ~/$key; done
git config --global user.name lab; git config --global user.email lab@localhost
wt egg exec --ssh-signing ~/signing.pub -- sh -c 'git commit -qS --allow-empty -m signed; ssh-add -l | wc -l'
echo "lab@localhost $(cat ~/signing.pub)" > ~/signers
git -c gpg.ssh.allowedSignersFile=~/signers log --format=%G?
"""

JOBS = """
import signal, wt
with wt.Container("project") as box:
    failed = box.start("sleep 99 & exit 7", shell=True)
    stubborn = box.start("trap '' TERM; sleep 99 & sleep 99", shell=True, timeout=3)
    killed = box.start("sleep 99 & sleep 99", shell=True)
    killed.kill(signal.SIGTERM)
    print(failed.wait(), stubborn.wait(), stubborn.timed_out, killed.wait())
    print(box.run(["pgrep", "-c", "sleep"], capture_output=True, text=True).stdout.strip())
"""


def test_the_tools_work_and_a_build_runs_from_tmp(in_container):
    result = in_container(TOOLS)
    assert result.stdout.splitlines() == ["built 42", "lab awk", "roots True", "node", "jq", "rest"], (
        result.stderr
    )


def test_the_image_is_labelled_and_is_not_built_again(host):
    (image,) = json.loads(host.check_output("wt image list --json"))["images"]
    assert {"wt-sandbox:latest", f"wt-sandbox:{image['recipe']}"} == set(image["tags"])
    assert {"git", "nodejs", "gcc"} <= set(image["packages"])
    assert "is already" in host.check_output("wt image build")


def test_jobs_keep_their_status_and_their_groups_end(host):
    output = host.check_output("mkdir -p project; PYTHONPATH=/opt/wt/current/lib python3 -c %s", JOBS)
    assert output.splitlines() == ["7 -9 True -15", "0"]


def test_a_wakil_configuration_gives_a_usable_docker_socket(host):
    settings = {"image": "wt-sandbox", "docker_socket": True, "docker_pids_limit": 99, "model": "ignored"}
    line = "pwd; id -u; cat /sys/fs/cgroup/pids.max; curl -sS --unix-socket /var/run/docker.sock docker/_ping"
    result = host.run(
        "echo %s > config.json; mkdir -p project; cd project; wt egg exec --config ~/config.json -- sh -c %s",
        json.dumps(settings),
        f"unset http_proxy HTTP_PROXY ALL_PROXY all_proxy; {line}",
    )
    assert result.stdout.split() == ["/mnt/project", "1000", "99", "OK"], result.stderr
    assert "+docker" in result.stderr and "root on this host" in result.stderr


def test_a_commit_is_signed_by_one_key_of_the_agent(host):
    result = host.run("ssh-agent sh -c %s", SIGNING)
    assert result.stdout.split() == ["1", "G"], result.stderr
    assert "+sign" in result.stderr


def test_root_has_only_the_capabilities_that_were_added(in_container):
    result = in_container("id -u; grep CapEff /proc/self/status", "--root", "--cap-add", "CHOWN")
    assert result.stdout.split() == ["0", "CapEff:", "0000000000000001"], result.stderr
    assert "+root" in result.stderr and "+caps" in result.stderr
