"""An egg with no limit set, on a machine that is made to look small. Every hog here stops by itself."""

import os

import pytest

from tests.sandbox.eggs import PYTHON, output, sh
from wt import _capacity

pytestmark = [pytest.mark.namespaces, pytest.mark.usefixtures("workspace")]

# 96 MiB of memory for the egg, 48 of them for scratch space, and 40 tasks.
SMALL = "from wt import _capacity; _capacity.memory = lambda: 128 << 20; _capacity.tasks = lambda: 80\n"
NO_CGROUP = "from wt.sandbox.linux import cgroup; cgroup._ROOT = '/nonexistent'\n"
HOGS = {
    "heap": "kept = b'x' * (150 << 20)",
    "shared mapping": "kept = mmap.mmap(-1, 150 << 20); kept[::4096] = bytes(150 << 8)",
    "memfd": "os.posix_fallocate(os.memfd_create('hog'), 0, 150 << 20)",
    "System V": """
libc = ctypes.CDLL(None); libc.shmat.restype = ctypes.c_void_p
for _ in range(15):
    address = libc.shmat(libc.shmget(0, 10 << 20, 0o600), None, 0)
    ctypes.memset(address, 1, 10 << 20); libc.shmdt(ctypes.c_void_p(address))
""",
    "many small processes": """
for _ in range(15):
    if not os.fork(): kept = b'x' * (10 << 20); time.sleep(10); os._exit(0)
os._exit(128 + os.wait()[1])
""",
    "heap and scratch together": "open('/tmp/hog', 'wb').write(bytes(40 << 20)); kept = b'x' * (70 << 20)",
}
THREADS = """
threading.stack_size(1 << 18)
try:
    for _ in range(60): threading.Thread(target=time.sleep, args=[10], daemon=True).start()
except RuntimeError: time.sleep(0.6); os._exit(1)
"""


def python(workspace, source, seconds=10, then="", **options):
    imports = "import ctypes, mmap, os, threading, time"
    (workspace / "hog.py").write_text(f"{imports}\n{source}\ntime.sleep({seconds})")
    return sh(f"{PYTHON} hog.py{then}", patch=SMALL + NO_CGROUP, **options)


@pytest.mark.parametrize("hog", HOGS)
def test_a_memory_hog_is_killed_and_the_limit_is_named(workspace, hog):
    result = python(workspace, HOGS[hog])
    assert result.returncode == 137
    assert "96 MiB of memory" in result.stderr and "set resources.memory" in result.stderr


def test_only_the_hog_is_killed(workspace):
    assert python(workspace, HOGS["heap"], then="; echo alive").stdout == "alive\n"


def test_pages_that_forked_workers_share_count_once(workspace):
    result = python(workspace, "kept = b'x' * (40 << 20); os.fork(); os.fork()", 0.7)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_large_process_may_start_programs(workspace):
    """Until its exec, the child of a vfork reports all of its parent's memory as its own."""
    source = """
os.mkfifo('/tmp/slow'); os.system('(sleep 1; : > /tmp/slow) &')
kept = b'x' * (60 << 20)
os.posix_spawn('/bin/true', ['true'], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, '/tmp/slow', 0, 0)])
"""
    result = python(workspace, source, 0)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_private_directories_share_one_size():
    fill = "for d in /tmp /var/tmp /dev/shm; do head -c 20M /dev/zero > $d/hog; echo $?; done; ls /var/tmp"
    result = sh(fill, patch=SMALL)
    assert result.stdout.split() == ["0", "0", "1", "hog"]
    assert "48 MiB in /tmp" in result.stderr


def test_empty_files_are_bounded_too():
    result = sh("cd /dev/shm; seq 7000 | xargs touch 2>/dev/null", patch=SMALL)
    assert result.returncode and "48 MiB in /tmp" in result.stderr


def test_a_thread_loop_is_stopped(workspace):
    result = python(workspace, THREADS)
    assert result.returncode == (1 if os.geteuid() else 137)
    assert "40 processes and threads" in result.stderr and "set resources.max_pids" in result.stderr


def test_a_smaller_memory_limit_holds_without_a_cgroup(workspace):
    result = python(workspace, "kept = b'x' * (60 << 20)", policy="resources: {memory: 40MiB}")
    assert result.returncode == 137 and "40 MiB of memory" in result.stderr


def test_the_policy_raises_each_default(workspace):
    source = HOGS["heap"] + "; open('/tmp/hog', 'wb').write(bytes(60 << 20))" + THREADS
    result = python(workspace, source, 0.6, policy="resources: {memory: 512MiB, max_pids: 100}")
    assert result.returncode == 0 and "reached" not in result.stderr


def test_the_kernel_kills_an_egg_first_and_the_egg_cannot_change_that():
    assert output("echo 0 > /proc/self/oom_score_adj; cat /proc/self/oom_score_adj") == "1000\n"


def test_the_smallest_cgroup_around_wt_is_its_machine(tmp_path, monkeypatch):
    for name, value in {"a/memory.max": 1 << 28, "a/b/memory.max": "max", "a/b/pids.max": 300}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    read = _capacity._read
    monkeypatch.setattr(_capacity, "_CGROUPS", str(tmp_path))
    monkeypatch.setattr(_capacity, "_read", lambda p: b"0::/a/b\n" if p == "/proc/self/cgroup" else read(p))
    assert (_capacity.memory(), _capacity.tasks()) == (1 << 28, 300)
