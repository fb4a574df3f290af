"""Whether an egg is waiting for input on its terminal. A wrong yes costs the shell a line of type-ahead."""

from __future__ import annotations

import os


def is_being_read(terminal: int) -> bool:
    """A blocked reader holds a lock, and a descriptor that may not wait is refused even an empty read."""
    try:
        os.read(terminal, 0)
    except BlockingIOError:
        return True
    return False


def waits_for_events(group: int) -> bool:
    """Whether a thread of this process group sleeps in select, poll or epoll, perhaps for the terminal."""
    for pid in filter(str.isdigit, os.listdir("/proc")) if group else ():
        try:
            for thread in os.listdir(f"/proc/{pid}/task") if os.getpgid(int(pid)) == group else ():
                with open(f"/proc/{pid}/task/{thread}/wchan", "rb") as file:
                    function = file.read()
                if b"poll" in function or b"select" in function:
                    return True
        except OSError:
            continue  # it has ended
    return False
