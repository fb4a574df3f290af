from tests.wing.conftest import nothing_left  # noqa: F401
