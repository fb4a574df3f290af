"""The egg's own HOME and its git, on this kernel and under the launcher's profile."""


def test_a_days_work_leaks_nothing_and_leaves_nothing(day_of_work):
    day_of_work()
