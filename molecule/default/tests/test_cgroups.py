"""Limits, read from the kernel's own files outside the egg, and then run into."""

LIMITS = "resources: {memory: 96MB, max_pids: 24}"
# The egg waits while the login finds its cgroup and reads the limits there.
WATCH = """
mkdir -p ~/project && cd ~/project && rm -f go && mkfifo go && echo %s > ~/limits.yaml
wt egg exec --config ~/limits.yaml -- sh -c 'echo waiting; read -r _ < go' | {
    read -r _ || exit 1
    cgroup=$(cut -d: -f3 "/proc/$(pgrep -nf '^sh -c echo waiting')/cgroup")
    echo "$cgroup"
    cd "/sys/fs/cgroup$cgroup" && cat memory.max memory.swap.max pids.max
    echo > ~/project/go
}
"""
HOG = "dd if=/dev/zero of=/dev/null bs=160M count=1"
FORK = "for n in $(seq 40); do sleep 20 >/dev/null 2>&1 & echo $n; done"


def limits_seen_from_outside(host, user):
    """The egg's cgroup, and its limits on memory, swap and processes."""
    script = host.backend.quote(WATCH, LIMITS)
    cgroup, *limits = host.check_output(f"{user} sh -c %s", script).splitlines()
    return cgroup, limits


def test_an_ssh_login_gets_a_delegated_cgroup_with_its_limits(host):
    assert "/session-" in host.check_output("cat /proc/self/cgroup")
    cgroup, limits = limits_seen_from_outside(host, "")
    assert f"/user@{host.user('lab').uid}.service/" in cgroup
    assert limits == [str(96 * 2**20), "0", "24"]


def test_an_account_that_never_logged_in_gets_one_too(host):
    uid = host.user("agent").uid
    state = host.check_output("loginctl show-user agent -p Linger -p State").split()
    assert sorted(state) == ["Linger=yes", "State=lingering"]
    cgroup, limits = limits_seen_from_outside(host, "sudo -Hu agent")
    assert f"/user@{uid}.service/" in cgroup
    assert limits == [str(96 * 2**20), "0", "24"]


def test_a_memory_hog_is_killed(host, egg):
    assert host.run(HOG).rc == 0
    assert egg(HOG, policy=LIMITS).rc == 137


def test_a_fork_loop_stops_at_the_limit(egg):
    started = len(egg(FORK, policy=LIMITS).stdout.split())
    assert 10 < started < 24
