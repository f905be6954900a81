import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from vitdemo.data.samples import CIFAR10

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_wheel_carries_the_checkpoints_samples_and_widgets(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("vitdemo", "checkpoints"):
        shutil.copytree(ROOT / folder, source / folder)
    for file in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check"]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    files = [p for p in (ROOT / "vitdemo").rglob("*.*") if "__pycache__" not in p.parts]
    assert [p for p in files if not (site / p.relative_to(ROOT)).exists()] == []

    probe = (
        "import vitdemo; from vitdemo.models.catalog import CHECKPOINTS;"
        "model = vitdemo.load('cifar10-vit');"
        f"logits = model(model.view(vitdemo.open_image({str(CIFAR10 / 'ship/01.png')!r})));"
        "print(CHECKPOINTS, model.labels[logits.argmax()])"
    )
    printed = subprocess.check_output([sys.executable, "-c", probe], cwd=site, text=True)
    assert printed.split() == [str(site / "vitdemo" / "checkpoints"), "ship"]
