"""The tests on tiny models, with a Space's Python and torch, and with the oldest packages."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.browser.driving import ROOT

REQUIRED = (ROOT / "requirements.txt").read_text().split()
FLOORS = [re.sub(">=(.*)", r"==\1.*", line) for line in REQUIRED]
TEST_TOOLS = (
    "datasets",
    "foolbox",
    "hypothesis",
    "nltk",
    "onnx",
    "onnxruntime",
    "onnxscript",
    "open_clip_torch",
    "pillow-heif",
    "playwright",
    "pytest",
    "pytest-xdist",
)


@pytest.mark.parametrize(
    ("python", "packages"),
    [("python3.12", [*REQUIRED, "torch==2.11.*"]), (sys.executable, FLOORS)],
    ids=["space", "floors"],
)
def test_in_a_new_environment(tmp_path, python, packages):
    # pyenv puts a name on the path even for a version that it will not run.
    if not shutil.which(python) or subprocess.run([python, "--version"]).returncode:
        pytest.skip(f"there is no {python}")
    subprocess.run([python, "-m", "venv", tmp_path / "env"], check=True)
    own = tmp_path / "env/bin/python"
    # Without the project's settings for uv, which pin torch.
    install = [sys.executable, "-m", "uv", "pip", "install", "-q", "--no-config", "--python", own]
    subprocess.run([*install, *packages, *TEST_TOOLS], check=True)
    subprocess.run([*install, "--no-deps", "-e", ROOT], check=True)
    tests = [own, "-m", "pytest", "-q", "--numprocesses", "2", "--dist", "loadgroup"]
    tests += ["-m", "not browser and not weights and not slow"]
    passed = subprocess.run(tests, cwd=ROOT, env=os.environ | {"OMP_NUM_THREADS": "1"})
    shutil.rmtree(tmp_path / "env")  # it takes gigabytes
    assert passed.returncode == 0
