import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_every_security_claim_names_a_check_or_test_that_exists():
    listing = [sys.executable, "-m", "wt", "verify", "--list", "--backend", "docker"]
    checks = {line.split()[0] for line in subprocess.check_output(listing, text=True).splitlines()}
    tables = re.findall(r"\| Claim \| Held by \|\n.*\n((?:\|.*\n)+)", (ROOT / "docs/security.md").read_text())
    claims = "".join(tables).splitlines()
    assert claims
    for claim in claims:
        holders = re.findall(r"`([^`]+)`", claim.split("|")[2])
        assert holders
        assert [name for name in holders if name not in checks and not (ROOT / name).exists()] == []
