"""What `train` chooses by itself, and what it refuses before any work."""

import math

import pytest
import torch

import vitdemo
from tests import tiny
from vitdemo import InputError, load
from vitdemo.data.labelled import splits_of
from vitdemo.storage import claim
from vitdemo.training import sets as training_sets
from vitdemo.training.recipe import choose

TINY = {"patch": 8, "width": 8, "depth": 1, "heads": 1, "epochs": 1}


@pytest.mark.parametrize(
    ("is_small", "given", "model", "tune", "in_one_step"),
    [
        (True, {}, "dinov2-s", "head", True),
        (True, {"limit": 9, "seed": 3}, "dinov2-s", "head", True),
        (True, {"epochs": 5}, "dinov2-s", "head", False),
        (True, {"learning_rate": 0.01, "size": 112}, "dinov2-s", "head", False),
        (True, {"augment": "overhead"}, "dinov2-s", "lora", False),
        (False, {"tune": "last"}, "dinov2-s", "last", False),
        (True, {"epochs": 5, "depth": 2}, "vit", "lora", False),
        (False, {"epochs": 5}, "vit", "lora", False),
    ],
)
def test_the_recipe(colours, tmp_path, monkeypatch, is_small, given, model, tune, in_one_step):
    monkeypatch.setattr(training_sets, "FEW", 100 if is_small else 1)
    sets = [training_sets.training_set("colours", splits_of(colours))]
    choice = choose(sets, tmp_path, None, **given)
    assert (choice.recipe.model, choice.recipe.tune) == (model, tune)
    assert choice.in_one_step == in_one_step


def test_a_run_from_scratch_resumes_as_one(colours, tmp_path):
    vitdemo.train(colours, tmp_path, model="vit", size=4, epochs=1)
    again = vitdemo.train(colours, tmp_path, size=4, epochs=1, resume=True)
    assert again.notices[0] == "Training a ViT from scratch."


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"epochs": 10**9}, "from 1 to 10,000"),
        ({"epochs": 2.5}, "a whole number"),
        ({"adversarial_steps": 10**6}, "from 1 to 100"),
        ({"learning_rate": math.nan}, "at least 0"),
        ({"size": 2048, "patch": 1}, "limit is 4,096"),
        ({"tune": "frozen"}, "Choose from head"),
        ({"decoder": "lstm"}, "does not apply to a classifier"),
        ({"kind": "detector"}, "Choose from classifier"),
    ],
)
def test_an_absurd_setting_is_refused(colours, tmp_path, settings, words):
    with pytest.raises(InputError, match=words):
        vitdemo.train(colours, tmp_path / "run", **TINY | settings)
    assert not list(tmp_path.glob("run"))


def test_a_batch_that_cannot_fit_in_memory_is_refused(colours, tmp_path, monkeypatch):
    memory = type("Memory", (), {"total": 10**6})
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    with pytest.raises(InputError, match="A batch of 21 images needs"):
        vitdemo.train(colours, tmp_path / "run", **TINY | {"patch": 2})


def test_a_second_run_into_one_folder_is_refused(colours, tmp_path):
    with claim(tmp_path / "run"), pytest.raises(InputError, match="Another run is writing"):
        vitdemo.train(colours, tmp_path / "run", **TINY)


def test_classes_that_may_be_splits_are_asked_about(tmp_path):
    for part in ("part_a", "part_b"):
        tiny.colour_folders(tmp_path / "set" / part, 2)
    with pytest.raises(InputError, match="splits"):
        vitdemo.train(tmp_path / "set", tmp_path / "run", **TINY)


def test_tensors_are_a_set_too(tmp_path):
    result = vitdemo.train((tiny.photos(12, size=32), torch.arange(12) % 2), tmp_path, **TINY)
    assert (load(result.model).labels, result.val_count) == (("0", "1"), 2)
    assert result.record["epochs"] == 1
