import shutil
from pathlib import Path

import pytest


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Runs the test in a copy of the files that the release wrote."""
    folder = shutil.copytree(Path(__file__).parent / "released", tmp_path / "released")
    monkeypatch.chdir(folder)
    return folder
