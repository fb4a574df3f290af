"""wt egg list"""

from wt.cli import session


def main(argv: list[str]) -> int:
    return session.main(["ps", *argv])
