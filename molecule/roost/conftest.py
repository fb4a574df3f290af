import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def proof():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("proof.py"))))
