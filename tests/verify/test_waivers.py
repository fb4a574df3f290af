from datetime import UTC, date, datetime, timedelta

import pytest

from wt._errors import WtError
from wt.verify.model import Waiver
from wt.verify.waivers import MAX_BYTES, parse

IDS = {"limits.cgroup", "fs.denied"}
CLEAN = "- id: limits.cgroup\n  reason: no systemd here\n  expires: 2999-03-01\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("2999-03-01", "'2999/3/1'").encode(),
        CLEAN.replace("no systemd", ">\n    no\n    systemd").encode(),
        b'[{"id": "limits.cgroup", "reason": "no systemd here", "expires": "2999-03-01"}]',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(content):
    assert parse(content, "w.yaml", IDS) == [Waiver("limits.cgroup", "no systemd here", date(2999, 3, 1))]


@pytest.mark.parametrize("content", [b"", b"# none\n", b"---\n", b"[]"])
def test_an_empty_file_waives_nothing(content):
    assert parse(content, "w.yaml", IDS) == []


@pytest.mark.parametrize(("days", "expired"), [(-1, True), (0, False)])
def test_a_waiver_lasts_through_its_day(days, expired):
    day = datetime.now(UTC).date() + timedelta(days)
    assert parse(CLEAN.replace("2999-03-01", str(day)).encode(), "w.yaml", IDS)[0].expired is expired


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("no systemd here", "' '"), "w.yaml:1: this waiver has no 'reason'"),
        (CLEAN.replace("no systemd here", "null"), "has no 'reason'"),
        (CLEAN.replace("  expires: 2999-03-01\n", ""), "has no 'expires'"),
        (CLEAN.replace("2999-03-01", "01/03/2999"), "'01/03/2999' is not a date"),
        (CLEAN.replace("2999-03-01", "2999-02-30"), "is not a date"),
        (CLEAN.replace("cgroup", "cgroups"), "did you mean limits.cgroup?"),
        (CLEAN.replace("limits.cgroup", "'*'"), "there is no check"),
        (CLEAN.replace("expires", "expiry"), "'expiry' is not a key"),
        (CLEAN + "  reason: again\n", "'reason' is given twice"),
        (CLEAN * 2, "w.yaml:4: limits.cgroup is waived twice"),
        (CLEAN.replace("no systemd here", "[a]"), "takes one value"),
        ("- limits.cgroup", "needs an id, a reason and an expiry date"),
        ("id: limits.cgroup", "not a list"),
        ("- {", "not valid YAML"),
        ("\0", "control character"),
        pytest.param("[" * 600, "nested too deeply", id="deep"),
        pytest.param("#" * (MAX_BYTES + 1), "limited to 256 KiB", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, message):
    with pytest.raises(WtError) as refusal:
        parse(text.encode(), "w.yaml", IDS)
    assert message in str(refusal.value)
