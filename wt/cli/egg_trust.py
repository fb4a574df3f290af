"""wt egg trust"""

from __future__ import annotations

import argparse
import os

from wt._text import printable
from wt.policy import loading, trust


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="wt egg trust",
        description="Accept this directory's egg.yaml and its bases, until any of them changes. "
        "Read it first: `wt egg explain` shows what it allows.",
        allow_abbrev=False,
    )
    parser.add_argument("--revoke", action="store_true", help="withdraw the trust instead")
    options = parser.parse_args(argv)

    places = loading.locate(os.getcwd(), os.environ)
    if options.revoke:
        outcome = "is no longer trusted" if trust.revoke(places) else "was not trusted"
        print(printable(f"{places.workspace} {outcome}"))
        return 0
    trusted, reasons = loading.trust_project(places)
    for path in trusted:
        print(printable(f"Trusted {path}"))
    print(
        trust.describe("This allows more than your own policy", reasons)
        if reasons
        else "It allows no more than your own policy."
    )
    return 0
