"""`make test-vm` passes only when a test did."""

import runpy
from pathlib import Path

import pytest

judge = runpy.run_path(str(Path(__file__).parents[2] / "scripts/test_on_vms.py"))["judge"]
PASSED, SKIPPED = '<testcase name="a"/>', '<testcase name="b"><skipped/></testcase>'


@pytest.mark.parametrize(
    ("cases", "verdict"),
    [
        (None, (False, "FAILED: no test ran")),
        ("", (False, "FAILED: no test ran")),
        (SKIPPED, (False, "FAILED: no test ran")),
        (PASSED + SKIPPED, (True, "1 passed, 1 skipped")),
    ],
)
def test_a_run_in_which_no_test_passed_is_a_failure(tmp_path, cases, verdict):
    report = tmp_path / "junit.xml"
    if cases is not None:
        report.write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
    assert judge(report) == verdict
