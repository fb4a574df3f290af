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
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from wt.sandbox import launcher
from wt.terminal import spawn

ROUNDS = 7
KEYSTROKES = 1500
LINES = 100_000
# The mark differs each time, since tmux may paint an earlier one again.
SCRIPT = 'echo READY; while read mark; do cat output; echo "FINISHED $mark"; done'


@contextlib.contextmanager
def on_a_terminal(argv: list[str]) -> Iterator[int]:
    master, terminal = os.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    with subprocess.Popen(
        ["setsid", "-c", *argv], stdin=terminal, stdout=terminal, stderr=terminal
    ) as client:
        os.close(terminal)
        try:
            read_until(master, b"READY")
            yield master
            os.write(master, b"\x15\x04")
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


def median_seconds(
    masters: Mapping[str, int], turns: int, exchange: Callable[[int], tuple[bytes, bytes]]
) -> dict[str, float]:
    """From some keys to their answer. The peers take turns, so that a busy moment slows them alike."""
    samples: dict[str, list[float]] = {name: [] for name in masters}
    for turn in range(turns):
        keys, answer = exchange(turn)
        for name, master in masters.items():
            time.sleep(0.002)
            began = time.perf_counter()
            os.write(master, keys)
            read_until(master, answer)
            samples[name].append(time.perf_counter() - began)
    return {name: statistics.median(times) for name, times in samples.items()}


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
        egg = [*launcher.argv(), "--", "sh", "-c", SCRIPT]
        terminal = spawn.start(state, spawn.new_id(), egg, cwd=str(project), environment=os.environ, meta={})
        tmux = ["tmux", "-S", f"{home}/tmux", "-f", os.devnull, "new-session", "-c", str(project)]
        with (
            on_a_terminal([sys.executable, "-m", "wt", "attach", terminal.id]) as ours,
            on_a_terminal([*tmux, shlex.join(["sh", "-c", SCRIPT])]) as theirs,
        ):
            masters = {"wt": ours, "tmux": theirs}
            bulk = median_seconds(masters, ROUNDS, lambda turn: (b"%d\r" % turn, b"FINISHED %d" % turn))
            echo = median_seconds(masters, KEYSTROKES, lambda _turn: (b"~", b"~"))
    for name in masters:
        print(f"{name:<6}{size / bulk[name] / (1 << 20):7.1f} MiB/s{echo[name] * 1e6:8.0f} µs echo")
    targets = [("bulk time", bulk["wt"] / bulk["tmux"], 1.0), ("echo", echo["wt"] / echo["tmux"], 1.5)]
    for label, ratio, limit in targets:
        verdict = "met" if ratio <= limit else "MISSED"
        print(f"{label}, against tmux: {ratio:.2f}   target: at most {limit}   {verdict}")
    return int(any(ratio > limit for _, ratio, limit in targets))


if __name__ == "__main__":
    sys.exit(main())
