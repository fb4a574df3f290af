"""The watch over a host that Ansible reaches. tests/fleet/test_fanout.py has it hang for real."""

import signal
from types import SimpleNamespace
from unittest.mock import Mock

from ansible.plugins.action import ActionBase

from plugins.action import ask


def test_an_endless_answer_is_stopped_when_memory_has_grown(monkeypatch):
    monkeypatch.setattr(ActionBase, "run", Mock())
    monkeypatch.setattr(ask, "_peak_memory", Mock(side_effect=[0, 1 << 10, 1 << 20]))
    monkeypatch.setattr(ask, "_end_children", Mock())

    def read_for_ever(_script):
        while True:
            signal.pause()

    plugin = ask.ActionModule.__new__(ask.ActionModule)
    plugin._task = SimpleNamespace(args={"seconds": 100, "most_bytes": 1})
    plugin._low_level_execute_command = read_for_ever
    previous = signal.getsignal(signal.SIGALRM)
    try:
        assert plugin.run(task_vars={"__wt_script": ""})["stopped"] == "large"
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert (ask._peak_memory.call_count, ask._end_children.call_count) == (3, 1)
