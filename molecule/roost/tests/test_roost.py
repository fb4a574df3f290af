import base64
import json
import os

OPERATOR = "sudo -u wt-roost wt roost"
WINGS = ("one", "two")
MEMBER = "member@example.com"


def connect_as(user, lab, host):
    """Logs in on the roost's machine, and gives the MCP server's command once both wings are there."""
    connected = f"until {OPERATOR} status | grep -qx 'connected wings: 2'; do sleep 5; done"
    host.check_output(
        f"cd / && {OPERATOR} token create --kind command --user {user}"
        " | wt login --roost https://192.0.2.1 --token-stdin && timeout 300 sh -c %s",
        connected,
    )
    return ["ssh", "-F", lab.facts["ssh_config"], lab.name, "wt mcp connect --connect-timeout 5m"]


def test_the_roost_is_confined_and_each_host_passes_its_checks(host, hosts):
    pid = host.check_output("systemctl show --value -p MainPID wt-roost")
    status = dict(line.split(":", 1) for line in host.check_output(f"cat /proc/{pid}/status").splitlines())
    assert [status[key].strip() for key in ("NoNewPrivs", "Seccomp", "CapBnd")] == ["1", "2", "0" * 16]
    assert status["Uid"].split()[0] == host.check_output("id -u wt-roost")
    host.check_output("wt verify --only host.roost")
    for name in WINGS:
        hosts[name].check_output(
            "wt verify --only host.wing,wing.answers && ! test -e /opt/wt/current/lib/authlib"
        )


def test_no_secret_is_in_a_journal_or_in_a_file_that_others_can_read(hosts):
    secrets = "lab-oidc-secre[t]|wt_(enrolment|wing)_[0-9a-f]{64}"
    for machine in hosts.values():
        assert machine.run("sudo grep -rqE %s /var/lib/wt/private ~/.wingthing", secrets).rc == 0
        assert machine.run("sudo journalctl | grep -aE %s", secrets).rc == 1
        assert not machine.run(
            "grep -rlsE %s /etc/systemd /etc/wt /var/lib/wt /run/credentials", secrets
        ).stdout


def test_a_client_runs_a_sandboxed_command_on_each_wing_and_the_roost_carries_none_of_it(lab, host, proof):
    printed = proof.run_on_each_wing(
        connect_as("owner@example.com", lab, host),
        os.environ,
        lambda: host.check_output("sudo systemctl stop wt-roost"),
    )
    assert printed == [f"{proof.MARKER} 42"] * 2 * len(WINGS)
    recorded = host.check_output("for each in front/traffic/*; do base64 -w0 $each; echo; done")
    proof.assert_holds_no_call([base64.b64decode(line) for line in recorded.splitlines()], len(WINGS))


def test_a_wing_works_on_without_its_roost(hosts):
    status = json.loads(hosts["one"].check_output("wt wing status --json"))
    assert status["running"] and not status["portal_connected"]
    assert hosts["one"].check_output("cd project && wt egg exec -- echo working") == "working"


def test_a_member_reaches_only_the_organisations_wing_and_only_in_a_jail(lab, host, hosts, proof):
    host.check_output(
        f"cd / && sudo systemctl start wt-roost && {OPERATOR} org create team"
        f" && {OPERATOR} org add team owner@example.com --role owner"
        f" && {OPERATOR} user add {MEMBER} && {OPERATOR} org add team {MEMBER}"
    )
    hosts["two"].check_output("echo operator > own.txt && echo everyone > project/shared.txt")
    config = {"org": "team", "hosted_relay": "deny", "paths": ["~/project"]}
    status, outcome = lab.provision("--limit", "two", vm="two", wt_wing_config=config)
    assert status == 0, outcome

    script = "cat ../own.txt shared.txt /proc/self/attr/current 2>/dev/null; echo member > ~/own.txt"
    connect = connect_as(MEMBER, lab, host)
    (printed,) = proof.run_on_each_wing(connect, os.environ, script=script, cwd="/home/lab/project")
    shared, profile = printed.splitlines()
    assert shared == "everyone" and profile.endswith("(enforce)")
    assert hosts["two"].check_output("cat own.txt .wingthing/user-homes/*/own.txt") == "operator\nmember"
