"""The local_ca and verify roles, for an account that never logged in."""

import json
import os
import subprocess
from pathlib import Path

CA = "/home/agent/.wingthing/local-tls"


def test_the_ca_belongs_to_its_account_alone(host):
    modes = host.check_output(f"sudo stat -c '%U %a' {CA} {CA}/ca-key.pem").splitlines()
    assert modes == ["agent 700", "agent 600"]
    certificate = host.check_output(f"sudo openssl x509 -noout -text -in {CA}/ca.pem")
    assert "Name Constraints: critical" in certificate


def test_the_verify_playbook_proves_the_host_and_keeps_a_report(lab):
    # Beside the scenario's JUnit report, where CI can publish it.
    reports = Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"]).with_name("reports")
    variables = json.dumps({"wt_verify_users": ["agent"], "wt_verify_report_dir": str(reports)})
    subprocess.run(["ansible-playbook", "wt.fleet.verify", "-i", lab.inventory, "-e", variables], check=True)
    (report,) = json.loads((reports / f"{lab.name}.agent.json").read_text())["hosts"]
    passed = {result["id"] for result in report["results"] if result["status"] == "pass"}
    assert {"fs.denied", "limits.memory", "proc.apparmor", "host.io_uring", "ca.constrained"} <= passed
