"""What hosts say, and what inventories hold."""

import base64
import json
from datetime import UTC, datetime

from ansible.parsing.vault import VaultLib, VaultSecret

from wt.fleet.answer import Answer
from wt.verify.model import HostReport, Report, Result
from wt.verify.reports import render


def vaulted(variables, password="open sesame"):
    secret = VaultSecret(password.encode())
    return VaultLib([("default", secret)]).encrypt(json.dumps(variables), secret)


def account(**changes):
    facts = {"name": "agent", "eggs": 2, "wing_provisioned": True, "ca_provisioned": True, "wing": "running"}
    return {**facts, "certificate_expires": "2999-01-01T00:00:00+00:00", "error": None, **changes}


def status(**changes):
    facts = {"version": 1, "wt_version": "1", "release": "0123456789abcdef", "eggs": 2, "rollout": None}
    return json.dumps({**facts, "accounts": [account()], "drift": [], **changes})


def report(verdict="pass", id="fs.deny"):
    result = Result(id, "a claim", verdict, "what was seen", "what to do")
    return render("json", Report((HostReport("liar", "linux", (result,), datetime.now(UTC), user="liar"),)))


def answer(parts):
    lines = (f"wt-part {name} {base64.b64encode(text.encode()).decode()}\r\n" for name, text in parts.items())
    return Answer(f"Welcome!\n{''.join(lines)}wt-part end Cg==\n")
