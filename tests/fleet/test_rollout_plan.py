import pytest

from wt import WtError
from wt.fleet.rollout_plan import deadline, make, remember


def on(release):
    return {"runtime": {"release": release}}


def host(now, wanted=None, last=None, pending=None):
    """`last` is the id of its last rollout, the release before that, and whether it was undone."""
    rollout = last and {"id": last[0], "before": on(last[1]), "after": on(now), "undone": last[2:] == (True,)}
    return {
        "current": on(now),
        "after": on(wanted or now),
        "changing": wanted not in (None, now),
        "rollout": rollout,
        "pending": pending and {"id": pending[0], "backwards": False, "after": on(pending[1])},
    }


def plan(surveys, backwards=False, sizes=(1, 2), budget=0):
    return make(surveys, backwards=backwards, sizes=sizes, budget=budget)


@pytest.mark.parametrize(
    ("hosts", "sizes", "expected"),
    [
        (0, [1, 2], []),
        (3, [1, 2, 4], [1, 2]),
        (8, [1, 2], [1, 2, 2, 2, 1]),
        (20, ["1", " 25 %", "100%"], [1, 5, 14]),
        (3, ["10%"], [1, 1, 1]),
    ],
)
def test_batches_grow_and_the_last_size_repeats(hosts, sizes, expected):
    batches = plan({str(number): host("a", "b") for number in range(hosts)}, sizes=sizes).batches
    assert [len(batch) for batch in batches] == expected


def test_the_canary_is_a_host_that_changes_and_a_pending_one_if_there_is_one():
    surveys = {"x": host("b"), "y": host("a", "b"), "z": host("a", "b", pending=("1", "b"))}
    assert plan(surveys).batches == [["z"], ["y"]]


@pytest.mark.parametrize(("budget", "expected"), [(0, 0), ("3", 3), ("10%", 1), ("4%", 0)])
def test_a_percentage_of_failures_is_rounded_down(budget, expected):
    assert plan({str(number): host("a", "b") for number in range(19)}, budget=budget).budget == expected


@pytest.mark.parametrize("bad", [-1, "", None, "101%", 1.5, True, "two"])
def test_a_bad_number_is_refused_by_its_variable(bad):
    with pytest.raises(WtError, match="wt_rollout_failure_budget"):
        plan({}, budget=bad)
    for sizes in ([1, bad], [], [0], ["0%"]):
        with pytest.raises(WtError, match="wt_rollout_batches"):
            plan({}, sizes=sizes)
    with pytest.raises(WtError, match="wt_rollout_deadline"):
        deadline(bad)


def test_a_resumed_rollout_keeps_its_id_and_another_change_gets_a_later_one():
    assert plan({"x": host("b", last=("2", "a")), "y": host("a", "b", last=("1", "0"))}).id == "2"
    assert plan({"x": host("a", "b", pending=("2", "b")), "y": host("a", "b")}).id == "2"
    assert plan({"x": host("b", last=("2", "a")), "y": host("b", "c", last=("2", "a"))}).id > "2"
    assert plan({"x": host("b", "c", last=("3000", "a"))}).id > "3000"
    unrelated = {**host("b"), "after": {**on("b"), "wing": {}}, "changing": True}
    assert plan({"x": host("b", last=("2", "a")), "y": unrelated}).id > "2"


@pytest.mark.parametrize(
    ("surveys", "moved"),
    [
        pytest.param([host("b", last=("2", "a")), host("a", last=("1", "0"))], "x", id="stopped half way"),
        pytest.param([host("b", last=("2", "a")), host("b", last=("3", "a"))], "xy", id="made in parts"),
        pytest.param([host("b", last=("2", "a", True)), host("b", last=("2", "a"))], "y", id="resumed"),
        pytest.param([host("b", last=("2", "a", True)), host("a", last=("1", "0"))], "", id="run twice"),
        pytest.param([host("a", last=("1", "0")), host("a", pending=("2", "b"))], "y", id="unconfirmed"),
        pytest.param([host("a"), host("a")], "", id="only provisioned"),
    ],
)
def test_a_rollback_undoes_only_the_newest_rollout(surveys, moved):
    remember("2")
    batches = plan(dict(zip("xy", surveys, strict=True)), backwards=True).batches
    assert "".join(name for batch in batches for name in batch) == moved


def test_no_host_keeps_the_others_from_a_rollback_by_making_up_a_rollout():
    remember("2")
    with pytest.raises(WtError, match="only the word of liar makes 9 the newest"):
        plan({"honest": host("b", last=("2", "a")), "liar": host("c", last=("9", "b", True))}, backwards=True)
    assert plan({"x": host("b", last=("9", "a"))}, backwards=True).batches == [["x"]]
