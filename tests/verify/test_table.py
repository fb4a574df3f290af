from datetime import UTC, date, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from wt.verify import runner, table
from wt.verify.model import HostReport, Report, Result, Waiver


def render(*results, name="vm1", **options):
    host = HostReport(name, "linux", results, datetime(2027, 1, 1, tzinfo=UTC), 1.25, "lab", "Debian 13")
    return table.render(Report((host,)), **options)


def test_the_layout():
    assert render(
        Result("fs.home", "HOME is read-only", "pass", "EROFS"),
        Result(
            "fs.root", "so is the rest", "fail", "writable", "mend it", waiver=Waiver("", "soon", date.max)
        ),
        Result("net.routes", "no route", "fail", "eth0", "remove it"),
        Result("ca.leaf", "a leaf", "n/a", "no CA"),
        Result("ca.trust", "trusted", "n/a", "no CA"),
    ).splitlines() == [
        "wt verify: lab@vm1, linux backend",
        "Debian 13",
        "",
        "Files",
        "  pass    fs.home     HOME is read-only",
        "  waived  fs.root     so is the rest",
        "          observed  writable",
        "          fix       mend it",
        "          waiver    waived until 9999-12-31: soon",
        "",
        "Network",
        "  FAIL    net.routes  no route",
        "          observed  eth0",
        "          fix       remove it",
        "",
        "Local CA",
        "  n/a     ca.leaf     a leaf",
        "  n/a     ca.trust    trusted",
        "          because   no CA",
        "",
        "NOT VERIFIED: 1 passed, 1 failed, 1 waived, 2 not applicable (1.2 s)",
    ]


def test_one_cause_behind_many_errors_is_told_once():
    text = render(
        *(Result(f"fs.check{n}", "a claim", "error", "no namespaces", "allow them") for n in range(5))
    )
    assert (text.count("ERROR"), text.count("no namespaces")) == (5, 1)
    assert "INCONCLUSIVE: 5 could not run" in text


def test_verbose_shows_both_attempts():
    result = Result("fs.home", "a claim", "pass", "write: EROFS", baseline="write: succeeded")
    assert "EROFS" not in render(result)
    assert "observed  write: EROFS\n          outside   write: succeeded" in render(result, verbose=True)


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(["\x1b[2J", "\n", "\r", "\t", "\u202e", "\udcff", " ", "é", "x" * 70])).map(
        "".join
    )
)
def test_whatever_a_host_says_stays_text_within_the_width(text):
    rendered = render(Result(f"config.{text}", text, "fail", text, text, text), name=text, verbose=True)
    assert all(line.isprintable() and len(line) <= table.WIDTH for line in rendered.split("\n"))


def test_every_group_has_a_heading():
    assert {id.partition(".")[0] for id in runner.known_ids([])} <= set(table._HEADINGS)
