"""`wt token`, with your login to a roost."""

from wt.cli import manage


def main(argv: list[str]) -> int:
    return manage.with_login("token", argv)
