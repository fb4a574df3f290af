"""What goes wrong with a real daemon, and what the roles leave alone."""

import json

import pytest

MID_RUN = """
mkdir -p project; cd project; rm -f started
wt egg exec --backend docker -- sh -c 'touch started; exec sleep 300' & egg=$!
while kill -0 $egg && ! rm started 2> /dev/null; do sleep 1; done
sudo systemctl kill --signal KILL --kill-whom main docker
wait $egg; echo $?
sudo systemctl start docker
pgrep -cx sleep
"""


@pytest.fixture
def daemon_json(host):
    yield lambda text: host.check_output("echo %s | sudo tee /etc/docker/daemon.json", text)
    host.check_output("sudo rm /etc/docker/daemon.json")


def test_an_account_outside_the_group_is_told_so(host):
    host.check_output("id outsider || sudo useradd --create-home outsider")
    result = host.run("sudo -iu outsider wt egg exec --backend docker -- true")
    assert result.rc == 125 and "no permission" in result.stderr


def test_a_missing_image_is_named(in_container):
    result = in_container("true", "--image", "absent")
    assert result.rc == 125 and "no image absent" in result.stderr


def test_a_container_that_dies_at_once_fails_with_its_logs(host, in_container):
    host.check_output(
        "mkdir -p broken/bin && cd broken && echo %s > main.c"
        " && wt egg exec --backend docker -- gcc -static -o bin/python3 main.c"
        " && tar -c bin | docker import - broken",
        'int main(void) { __builtin_puts("last words"); return 1; }',
    )
    result = in_container("true", "--image", "broken")
    assert result.rc == 125 and "last words" in result.stderr


def test_a_daemon_that_dies_mid_run_is_an_error_and_leaves_nothing_running(host):
    result = host.run("sh -c %s", MID_RUN)
    assert result.stdout.split() == ["125", "0"], result.stderr
    assert "daemon" in result.stderr and "Traceback" not in result.stderr


def test_a_provision_repairs_a_replaced_image_and_leaves_a_running_engine_alone(
    host, lab, verify, daemon_json
):
    settings = json.dumps({"data-root": "/var/lib/docker"})
    daemon_json(settings)
    facts = "systemctl show -p MainPID docker; docker image inspect -f '{{.Id}}' wt-sandbox"
    before = host.check_output(facts)
    host.check_output("tar -cT /dev/null | docker import - wt-sandbox:latest")
    status, checks = verify("--only", "host.sandbox_image")
    assert status == 1 and "not the provisioned" in checks["host.sandbox_image"]["observed"]

    assert lab.provision()[0] == 0
    assert host.check_output(facts) == before
    assert host.file("/etc/docker/daemon.json").content_string.strip() == settings


def test_a_broken_daemon_json_is_named(verify, daemon_json):
    daemon_json('{\n"debug": true,\n}')
    status, checks = verify("--only", "host.docker_engine")
    assert status == 1 and "/etc/docker/daemon.json:" in checks["host.docker_engine"]["observed"]
