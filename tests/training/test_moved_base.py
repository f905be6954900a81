"""What users built on a shipped model stays the same when its short name moves to new weights."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file

from tests import tiny
from vitdemo import load
from vitdemo.models import catalog, loading
from vitdemo.training.run import STATE, Run

KINDS = {"classifier": "--tune last --blocks 1", "captioner": "--width 32 --depth 1 --grid 2"}


@pytest.fixture
def move(monkeypatch, tmp_path):
    """Ships `cifar10-vit` as `leaf`, and gives a function that moves that name to other weights."""
    monkeypatch.setattr(loading, "CHECKPOINTS", tmp_path)

    def ship(weights, folder):
        shutil.copytree(catalog.CATALOG[weights].source, tmp_path / folder)
        entry = catalog.Entry("classifier", str(tmp_path / folder))
        monkeypatch.setitem(catalog.CATALOG, "leaf", entry)

    def to_new_weights():
        ship("cifar10-vit-robust", "leaf-2")
        monkeypatch.setitem(catalog.MOVED, "leaf", "leaf-2")

    ship("cifar10-vit", "leaf")
    return to_new_weights


@pytest.fixture(params=KINDS)
def train(request, vitdemo, colours, tmp_path):
    kind = request.param
    data = colours if kind == "classifier" else tiny.captioned_colours(tmp_path / "captioned")

    def run(out, *flags):
        same = ("--model", "leaf", "--epochs", 2, "--device", "cpu", *KINDS[kind].split())
        vitdemo("train", kind, data, "--out", tmp_path / out, *same, *flags)
        return tmp_path / out

    return run


def assert_same(one, other):
    torch.testing.assert_close(one, other, rtol=0, atol=0)


def test_a_checkpoint_keeps_its_base_and_a_new_one_takes_the_new(move, train):
    old = train("old")
    before = load(old).state_dict()
    move()
    assert_same(load(old).state_dict(), before)
    new = train("new")
    assert json.loads((new / "config.json").read_bytes())["base"] == "leaf-2"
    key = next(key for key in before if key.endswith("patch_embed.proj.weight"))
    robust = load("cifar10-vit-robust").network.patch_embed.proj.weight
    assert_same(load(new).state_dict()[key], robust)


def test_a_run_that_stored_no_base_resumes_on_the_old_weights(move, train, monkeypatch):
    whole, save = train("whole"), Run.save

    def save_and_stop(run, *arguments):
        save(run, *arguments)
        state = torch.load(run.folder / STATE)
        del state["base"]
        torch.save(state, run.folder / STATE)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Run, "save", save_and_stop)
        assert not (train("stopped") / "config.json").exists()
    move()
    resumed = train("stopped", "--resume")
    assert_same(*(load_file(run / "model.safetensors") for run in (resumed, whole)))
    assert_same(load(resumed).state_dict(), load(whole).state_dict())
