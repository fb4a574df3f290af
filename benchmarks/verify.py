"""A whole `wt verify` of the namespace backend, resource probes aside, against 20 starts of an egg."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

WT = os.path.join(os.path.dirname(sys.executable), "wt")
STARTS = 20
ROUNDS = 7


def seconds(command: list[str], times: int, workspace: str, environment: dict[str, str]) -> float:
    started = time.perf_counter()
    for _ in range(times):
        subprocess.run(command, cwd=workspace, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main() -> int:
    wt = sys.argv[1] if len(sys.argv) > 1 else WT
    verify = [wt, "verify", "--skip", "limits"]
    egg = [wt, "egg", "exec", "--", "true"]
    with tempfile.TemporaryDirectory() as home:
        workspace = os.path.join(home, "project")
        os.mkdir(workspace)
        environment = {"HOME": home, "PATH": os.environ["PATH"]}
        report = subprocess.check_output([*verify, "--json"], cwd=workspace, env=environment)
        seconds(egg, 2, workspace, environment)
        # In turns, so that a change in the machine's load falls on both.
        rounds = [
            (seconds(verify, 1, workspace, environment), seconds(egg, STARTS, workspace, environment))
            for _ in range(ROUNDS)
        ]
    passed = json.loads(report)["counts"]["pass"]
    ours, peer = (statistics.median(column) for column in zip(*rounds, strict=True))
    ratio = statistics.median(one / other for one, other in rounds)
    print(f"wt verify --skip limits   {ours * 1000:7.0f} ms   {passed} checks passed")
    print(f"{STARTS} starts of an egg       {peer * 1000:7.0f} ms")
    print(f"ratio {ratio:.2f}, target at most 1.00: {'met' if ratio <= 1 else 'MISSED'}")
    return int(ratio > 1)


if __name__ == "__main__":
    sys.exit(main())
