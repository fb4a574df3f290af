"""The egg's own HOME and its git, where the daemon makes the mounts."""


def test_a_days_work_leaks_nothing_and_leaves_nothing(day_of_work, host):
    day_of_work("--backend", "docker")
    assert (
        host.run('for _ in $(seq 30); do test -z "$(docker volume ls -q)" && exit; sleep 1; done; false').rc
        == 0
    )
