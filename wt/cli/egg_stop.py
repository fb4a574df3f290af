"""wt egg stop"""

from wt.cli import session


def main(argv: list[str]) -> int:
    return session.main(["kill", *argv])
