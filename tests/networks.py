"""Runs a test in a network namespace of its own. ICE uses every address that it finds, on any interface."""

import ctypes
import fcntl
import functools
import multiprocessing
import os
import socket
import struct
import traceback
from pathlib import Path

import pytest

# ICE leaves out 127.0.0.1, and no other address.
ADDRESS = "127.0.0.2"
_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_SIOCSIFFLAGS, _SIOCSIFADDR, _IFF_UP = 0x8914, 0x8916, 1


def own_network(test):
    """It runs in a fork, which has the fixtures' values but none of their threads."""

    def inside(report, arguments, fixtures):
        try:
            enter()
            test(*arguments, **fixtures)
            report.send("")
        except BaseException:
            report.send(traceback.format_exc())

    @functools.wraps(test)
    def run(*arguments, **fixtures):
        # Once, and not in each fork.
        import aiortc  # noqa: F401

        outcome, report = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(target=inside, args=(report, arguments, fixtures))
        child.start()
        report.close()
        try:
            if failure := outcome.recv():
                pytest.fail(failure, pytrace=False)
        finally:
            child.kill()
            child.join()

    return pytest.mark.namespaces(run)


def enter():
    uid, gid = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWUSER | _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "unshare")
    for name, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
        Path("/proc/self", name).write_text(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        alias = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(ADDRESS))
        fcntl.ioctl(handle, _SIOCSIFADDR, alias)
