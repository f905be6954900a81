import json
import os
import shutil
import subprocess
import sys

import pytest
import timm
import torch
from safetensors.torch import load_file

from tests import tiny
from tests.processes import on_two_processes
from vitdemo import load
from vitdemo.models.classifier import Classifier
from vitdemo.training import devices, loop
from vitdemo.training.augment import DRAWS, augment
from vitdemo.training.devices import across_processes
from vitdemo.training.tuning import unfreeze

SHAPE = ("--patch", "8", "--width", "32", "--depth", "2", "--heads", "2")
SMALL = (*SHAPE, "--batch-size", "7", "--device", "cpu")


@pytest.fixture
def train(vitdemo, colours):
    def run(out, *flags, data=colours):
        return vitdemo("train", "classifier", data, "--out", out, *SMALL, *flags, "--json")

    return run


def weights(folder):
    return load_file(folder / "model.safetensors")


@pytest.mark.parametrize(
    "flags",
    [
        "--optimizer muon --depthwise --mlp-head",
        "--model cnn --size 16",
        "--adversarial 2",
        "--mix 1 --adversarial 2",
    ],
)
def test_it_learns_and_writes_a_checkpoint_that_scores_the_same(train, vitdemo, tmp_path, flags):
    data = tmp_path / "data"
    tiny.colour_folders(data / "train"), tiny.colour_folders(data / "val", 2)
    out = tmp_path / "run"
    last = train(out, "--epochs", 6, *flags.split(), data=data).json
    assert (last["epoch"], last["val_accuracy"]) == (6, 1)
    assert ("val_attacked_accuracy" in last) == ("adversarial" in flags)
    files = {"config.json", "model.safetensors", "README.md", "curves.png", "resume.pt"}
    files.add("features.safetensors")
    assert {path.name for path in out.iterdir()} == files
    assert len({path.stat().st_mode for path in out.iterdir()}) == 1
    scored = vitdemo("evaluate", data, "--model", out, "--json").json
    assert scored["loss"] == pytest.approx(last["val_loss"], abs=1e-4)


def test_it_says_when_muon_has_nothing_to_train(train, tmp_path):
    flags = ["--optimizer", "muon", "--epochs", 1, "--size", 16]
    assert "using AdamW" in train(tmp_path / "cnn", "--model", "cnn", *flags).err
    assert "using AdamW" not in train(tmp_path / "vit", *flags).err


def test_a_run_that_diverges_keeps_its_last_good_epoch(train, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_rate", lambda step, steps: 1 if step < steps / 2 else 1e33)
    assert train(tmp_path / "run", "--epochs", 2).refused("diverged in epoch 2", "keeps epoch 1")
    assert len(json.loads((tmp_path / "run/config.json").read_bytes())["history"]) == 1
    assert load(tmp_path / "run", device="cpu")(torch.rand(1, 3, 32, 32)).isfinite().all()


def test_accelerate_is_told_which_gpu_was_named(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(devices, "pick_device", torch.device)
    monkeypatch.setattr(devices, "Accelerator", lambda cpu: os.environ["ACCELERATE_TORCH_DEVICE"])
    assert devices.accelerator_on("cuda:1") == "cuda:1"


def test_a_killed_and_resumed_run_ends_as_an_unbroken_one(train, colours, tmp_path):
    flags = ["--epochs", "6", "--dropout", "0.1", "--optimizer", "muon", "--mix", "0.5"]
    whole = train(tmp_path / "whole", *flags).json
    command = ["train", "classifier", colours, "--out", tmp_path / "killed", *SMALL, *flags]
    with subprocess.Popen(
        [sys.executable, "-m", "vitdemo", *command], stderr=subprocess.PIPE
    ) as child:
        next(line for line in child.stderr if b"epoch 2," in line)
        child.kill()
    assert 2 <= len(json.loads((tmp_path / "killed/config.json").read_bytes())["history"]) < 6
    [notice] = load(tmp_path / "killed").notices
    assert "is unfinished" in notice and "of 6 epochs" in notice and notice.is_warning
    resumed = train(tmp_path / "killed", *flags, "--resume").json
    assert not load(tmp_path / "killed").notices
    assert resumed["train_loss"] == whole["train_loss"]
    torch.testing.assert_close(
        weights(tmp_path / "killed"), weights(tmp_path / "whole"), rtol=0, atol=0
    )


@pytest.mark.slow
def test_two_processes_give_one_processs_weights(train, colours, tmp_path):
    flags = ["--epochs", 2, "--float32", "--mix", 0.5]
    alone = train(tmp_path / "one", *flags).json
    paired = on_two_processes(
        "train", "classifier", colours, "--out", tmp_path / "two", *SMALL, *flags
    )
    assert paired["val_loss"] == pytest.approx(alone["val_loss"], abs=1e-4)
    torch.testing.assert_close(
        weights(tmp_path / "two"), weights(tmp_path / "one"), atol=2e-4, rtol=0
    )


@pytest.mark.parametrize(
    ("tune", "base", "stored", "absent"),
    [
        ("head", "timm", "head.weight", "blocks"),
        ("head --mix 1", "timm", "head.weight", "blocks"),
        ("last --blocks 1", "timm", "blocks.1.attn.qkv.weight", "blocks.0"),
        ("lora", "timm", "blocks.0.attn.qkv.lora_B", "qkv.weight"),
        ("lora --size 48 --drop-patches 0.5", "dinov2", "blocks.1.mlp.fc1.lora_A", "pos_embed"),
        ("all", "vit", "patch_embed.proj.weight", "lora"),
        ("last --blocks 1", "convolutional", "layer4.0.bn1.running_mean", "layer3"),
        ("lora", "convolutional", "layer1.0.conv1.lora_A", "running_mean"),
    ],
)
def test_a_fine_tuned_model_stores_what_changed_and_comes_back_whole(
    train, vitdemo, saved, tmp_path, tune, base, stored, absent
):
    data, out, folder = tmp_path / "data", tmp_path / "run", tmp_path / "base"
    tiny.colour_folders(data / "train", 4, "ab"), tiny.colour_folders(data / "val", 2, "ab")
    if base == "convolutional":
        timm.models.save_for_hf(tiny.resnet().network, folder, safe_serialization=True)
    else:
        shutil.copytree(saved(base), folder)
    flags = ["--model", folder, "--tune", *tune.split(), "--epochs", 2, "--learning-rate", 0.01]
    last = train(out, *flags, data=data).json
    assert stored in weights(out)
    assert not any(absent in name for name in weights(out))
    assert json.loads((out / "config.json").read_bytes())["base"] == str(folder)
    scored = vitdemo("evaluate", data, "--model", out, "--json").json
    assert scored["loss"] == pytest.approx(last["val_loss"], abs=1e-4)


def test_a_frozen_trunk_sees_each_image_once(train, saved, tmp_path, monkeypatch):
    seen, normalise = [], Classifier.normalise
    monkeypatch.setattr(
        Classifier, "normalise", lambda m, x: seen.append(len(x)) or normalise(m, x)
    )
    assert train(tmp_path, "--model", saved("timm"), "--tune", "head", "--epochs", 3).code == 0
    assert sum(seen) < 2 * 24  # a few passes only try the model out, where epochs would take 72


@pytest.mark.parametrize("variant", tiny.TIMM_VITS)
@pytest.mark.parametrize("tune", ["last", "lora"])
def test_every_trainable_weight_is_reached_and_the_stem_stays_frozen(variant, tune):
    model = tiny.vit(variant)
    unfreeze(model.network, tune, blocks=1, rank=2)
    model.train()(torch.rand(2, 3, *model.preprocess.size)).sum().backward()
    trainable = {name: p for name, p in model.named_parameters() if p.requires_grad}
    assert [name for name, p in trainable.items() if p.grad is None] == []
    assert any("blocks.1" in name for name in trainable)
    assert not any("embed" in name or (tune == "last" and "blocks.0" in name) for name in trainable)


def test_our_own_checkpoint_is_a_base_too(train, tmp_path):
    other = tiny.colour_folders(tmp_path / "other", 4, "ab")
    assert train(tmp_path / "first", "--epochs", 1, "--mlp-head").code == 0
    flags = ["--model", tmp_path / "first", "--tune", "all", "--epochs", 1]
    assert train(tmp_path / "second", *flags, data=other).code == 0
    shutil.rmtree(tmp_path / "first")
    model = load(tmp_path / "second")
    assert (model.labels, type(model.network.head)) == (("a", "b"), torch.nn.Linear)


def test_bad_folders_are_named_before_training_starts(train, tmp_path):
    out, data = tmp_path / "run", tiny.colour_folders(tmp_path / "data", 3, ["red"])
    assert train(out, data=data).refused('one class, "red"')
    (data / "hollow").mkdir()
    assert train(out, data=data).refused("no images", "hollow")
    tiny.noise().save(data / "hollow" / "good.png")
    (data / "hollow" / "bad.png").write_text("words")
    (data / "red" / "worse.jpg").touch()
    assert train(out, data=data).refused("hollow/bad.png is not an image", "red/worse.jpg is empty")
    assert not out.exists()


def test_a_run_is_never_overwritten_by_accident(train, tmp_path):
    out = tmp_path / "run"
    assert train(out, "--epochs", 1).code == 0
    before = {path: path.read_bytes() for path in out.iterdir()}
    assert train(out, "--epochs", 1).refused("--resume")
    assert train(out, "--epochs", 1, "--width", 16, "--resume").refused("width was 32")
    assert train(tmp_path, "--resume").refused("holds no run")
    assert before == {path: path.read_bytes() for path in out.iterdir()}
    (out / "resume.pt").write_bytes(b"torn")
    assert train(out, "--epochs", 1, "--resume").refused("damaged")


def test_a_run_older_than_mixing_resumes_only_without_it(train, tmp_path):
    out = tmp_path / "run"
    last = train(out, "--epochs", 1).json
    state = torch.load(out / "resume.pt")
    del state["settings"]["mix"]
    torch.save(state, out / "resume.pt")
    assert train(out, "--epochs", 1, "--resume", "--mix", 0.5).refused("mix was 0.0")
    assert train(out, "--epochs", 1, "--resume").json == last


@pytest.mark.parametrize("kind", ["photo", "quarter-turns", "overhead"])
def test_an_images_augmentation_does_not_depend_on_its_batch(kind):
    pixels, draws = torch.rand(4, 3, 16, 16), torch.rand(4, DRAWS)
    together = augment(pixels, draws, kind)
    torch.testing.assert_close(together[2:], augment(pixels[2:], draws[2:], kind))
    assert not torch.allclose(together, pixels)


def test_batch_norms_that_span_processes_keep_timms_activations():
    model = tiny.wrap(timm.create_model("test_efficientnet", num_classes=3), (64, 64))
    before = model(model.noise())
    across_processes(model)
    assert any(isinstance(layer, torch.nn.SyncBatchNorm) for layer in model.modules())
    torch.testing.assert_close(model.eval()(model.noise()), before)
