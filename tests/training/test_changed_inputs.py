"""A checkpoint or run notices when what it was built on has changed."""

import shutil

import pytest
import torch
from PIL import Image

from tests import tiny
from vitdemo import InputError, load
from vitdemo.models.catalog import CHECKPOINTS

KINDS = {"classifier": "--tune head", "captioner": "--width 8 --depth 1 --grid 2 --min-count 1"}


@pytest.fixture(params=KINDS)
def train(request, vitdemo, tmp_path, monkeypatch):
    """Trains `run` on `data` and `base`, and gives a function that resumes it."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(CHECKPOINTS / "cifar10-vit", "base")
    tiny.captioned_colours(tmp_path / "data", 2)
    line = f"train {request.param} data --out run --model base --epochs 1 {KINDS[request.param]}"
    assert vitdemo(*line.split()).code == 0
    return lambda: vitdemo(*line.split(), "--resume")


def test_other_weights_in_the_base_are_refused_until_the_old_ones_are_back(train):
    shutil.copy(CHECKPOINTS / "cifar10-vit-robust/model.safetensors", "base")
    with pytest.raises(InputError, match="base has changed since run was trained on it"):
        load("run")
    assert train().refused("base has changed")
    shutil.copy(CHECKPOINTS / "cifar10-vit/model.safetensors", "base")
    assert (load("run").name, train().code) == ("run", 0)


@pytest.mark.parametrize("file", ["data/red/0.png", "data/red/1.png"])
def test_other_pixels_under_the_same_name_are_refused_but_not_other_bytes(train, file):
    image = Image.open(file).copy()
    image.save(file, compress_level=0)
    assert train().code == 0
    image.putpixel((0, 0), (1, 2, 3))
    image.save(file)
    assert train().refused("other images under the same names")


def test_a_model_that_moves_together_with_its_base_opens_and_resumes(train, tmp_path, monkeypatch):
    before = load("run").state_dict()
    (moved := tmp_path / "disk" / "project").mkdir(parents=True)
    for name in ("run", "data"):
        shutil.move(name, moved)
    shutil.move("base", tmp_path / "aside")
    with pytest.raises(InputError, match="base, which is no longer there"):
        load(moved / "run")

    shutil.copytree(CHECKPOINTS / "cifar10-vit-robust", moved / "base")  # only the name is right
    with pytest.raises(InputError, match="no longer there"):
        load(moved / "run")

    shutil.rmtree(moved / "base")
    shutil.move(tmp_path / "aside", moved / "base")
    torch.testing.assert_close(load(moved / "run").state_dict(), before, rtol=0, atol=0)
    monkeypatch.chdir(moved)
    assert train().code == 0
