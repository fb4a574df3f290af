"""Works a fake host, with the first release's `wt` and `tests` on the path."""

import json
import os
import runpy
import sys
from pathlib import Path

from tests.host.fakes import FakeHost, install
from wt.host.apparmor import AppArmor
from wt.host.cgroups import Cgroups
from wt.host.converge import converge
from wt.host.findings import inspect_host
from wt.host.io_uring import IoUring

action, root, *more = sys.argv[1:]
os.sync = lambda: None
host = FakeHost(Path(root).with_name(f"unused-{os.getpid()}"))
host.root = Path(root)
if action == "provision":
    install(host, users=["alice"], policy="fs: []\n")
    converge(host, AppArmor(), {})
    converge(host, Cgroups(), {"users": ["alice"]})
    converge(host, IoUring(), {"mode": "disabled"})
elif action == "apply":
    print(json.dumps(runpy.run_path(more[0])["apply"](host, json.load(sys.stdin))))
else:
    print(json.dumps([vars(finding) for finding in inspect_host(host)]))
