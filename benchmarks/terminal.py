"""Bulk output and keystroke echo through an attached terminal, beside tmux. Exits 1 if a target is missed."""

import contextlib
import fcntl
import os
import shlex
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from wt.sandbox import launcher
from wt.terminal import spawn

ROUNDS = 5
KEYSTROKES = 300
LINES = 400_000
SCRIPT = "echo READY; read line; cat output; echo FINISHED; exec cat"


@contextlib.contextmanager
def on_a_terminal(argv: list[str]) -> Iterator[int]:
    master, terminal = os.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    with subprocess.Popen(
        ["setsid", "-c", *argv], stdin=terminal, stdout=terminal, stderr=terminal
    ) as client:
        os.close(terminal)
        try:
            yield master
            os.write(master, b"\r\x04")
            with contextlib.suppress(OSError):
                while os.read(master, 1 << 16):
                    pass
        finally:
            client.kill()
            os.close(master)


def read_until(master: int, marker: bytes) -> None:
    seen = b""
    while marker not in seen:
        seen = seen[-len(marker) :] + os.read(master, 1 << 16)


def measure(argv: list[str]) -> tuple[float, float]:
    """Seconds for the bulk output, and for the median echo."""
    with on_a_terminal(argv) as master:
        read_until(master, b"READY")
        began = time.perf_counter()
        os.write(master, b"\r")
        read_until(master, b"FINISHED")
        bulk = time.perf_counter() - began
        echoes = []
        for _ in range(KEYSTROKES):
            time.sleep(0.002)
            began = time.perf_counter()
            os.write(master, b"~")
            read_until(master, b"~")
            echoes.append(time.perf_counter() - began)
    return bulk, statistics.median(echoes)


def main() -> int:
    with tempfile.TemporaryDirectory() as home:
        state, project = f"{home}/state", Path(home, "project")
        project.mkdir()
        os.environ.update(HOME=home, WINGTHING_DIR=state, TERM="xterm-256color")
        lines = (
            f"\x1b[32m{number:>8}\x1b[0m compiling module {number:x} of the project\n"
            for number in range(LINES)
        )
        size = (project / "output").write_text("".join(lines))

        def wt() -> list[str]:
            argv = [*launcher.argv(), "--", "sh", "-c", SCRIPT]
            terminal = spawn.start(
                state, spawn.new_id(), argv, cwd=str(project), environment=os.environ, meta={}
            )
            return [sys.executable, "-m", "wt", "attach", terminal.id]

        def tmux() -> list[str]:
            server = ["tmux", "-S", f"{home}/{spawn.new_id()}", "-f", os.devnull]
            return [*server, "new-session", "-c", str(project), shlex.join(["sh", "-c", SCRIPT])]

        peers: dict[str, Callable[[], list[str]]] = {"wt": wt, "tmux": tmux}
        rounds = [{name: measure(start()) for name, start in peers.items()} for _ in range(ROUNDS)]
        time.sleep(1)  # the last holder saves its screen
    bulk = {name: statistics.median(each[name][0] for each in rounds) for name in peers}
    echo = {name: statistics.median(each[name][1] for each in rounds) for name in peers}
    for name in peers:
        print(f"{name:<6}{size / bulk[name] / (1 << 20):7.1f} MiB/s{echo[name] * 1e6:8.0f} µs echo")
    targets = [("bulk time", bulk["wt"] / bulk["tmux"], 1.0), ("echo", echo["wt"] / echo["tmux"], 1.5)]
    for label, ratio, limit in targets:
        verdict = "met" if ratio <= limit else "MISSED"
        print(f"{label}, against tmux: {ratio:.2f}   target: at most {limit}   {verdict}")
    return int(any(ratio > limit for _, ratio, limit in targets))


if __name__ == "__main__":
    sys.exit(main())
