"""Shows a run: a live line on a terminal, plain lines in a log, and a summary at the end."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Sequence
from types import TracebackType

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from wt._text import printable
from wt.fleet.outcome import Host, Outcome, Step
from wt.fleet.playbook import Event, Playbook

_STYLES = {
    "ok": "green",
    "changed": "yellow",
    "failed": "red",
    "unreachable": "red",
    "warning": "magenta",
    "batch": "bold",
}


class Display:
    """Writes to stderr, which leaves stdout to the result."""

    def __init__(self, check: bool) -> None:
        self._check = check
        self._console = Console(stderr=True, soft_wrap=True, force_terminal=sys.stderr.isatty())
        self._live = Progress(
            SpinnerColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            refresh_per_second=4,
            transient=True,
        )
        self._line = self._live.add_task("Reading the inventory")

    def __enter__(self) -> Display:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._console.is_terminal:
            self._live.stop()

    def show(self, step: Step) -> None:
        text = harmless(step.text)
        if step.kind == "task":
            self._live.update(self._line, description=text)
        elif step.kind == "diff":
            self._console.print(Text(text))
        elif step.kind != "skipped" and not (step.kind == "ok" and self._console.is_terminal):
            label = "would change" if step.kind == "changed" and self._check else step.kind
            where = f"{printable(step.host)}  " if step.host else ""
            self._console.print(Text.assemble((f"{label:<13}", _STYLES[step.kind]), where, text))


def follow(playbook: Playbook, outcome: Outcome, more_arguments: Sequence[str] = ()) -> int:
    """Run it with progress shown, and return the command's exit status."""
    with Display(outcome.check) as display:

        def show(event: Event) -> None:
            for step in outcome.add(event):
                display.show(step)

        ansible_status = playbook.run(show, more_arguments)
    return outcome.exit_status(ansible_status)


def summary(outcome: Outcome) -> str:
    lines = []
    for name, host in sorted(outcome.hosts.items()):
        lines.append(f"{name}: {_verdict(host, outcome.check)}")
        if host.error:
            lines.append(textwrap.indent(host.error, "    "))
    return harmless("\n".join(lines))


def _verdict(host: Host, check: bool) -> str:
    if host.status != "ok":
        return host.status
    if not host.changed:
        return "ok, nothing to change"
    count = "1 task" if len(host.changed) == 1 else f"{len(host.changed)} tasks"
    return f"{count} would change it" if check else f"ok, changed by {count}"


def harmless(text: str) -> str:
    """Hosts write some of this, and must not be able to drive the operator's terminal."""
    return "\n".join(map(printable, text.expandtabs().split("\n")))
