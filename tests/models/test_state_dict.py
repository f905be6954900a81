"""Checkpoints as training scripts write them, against a plain timm loop."""

import argparse
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torchvision.datasets import ImageFolder

import vitdemo as library
from tests import tiny


class Settings(dict):
    """Like Lightning's hyper-parameters: a class that the reader does not have."""


def network(arch="test_vit", seed=0, **options):
    torch.manual_seed(seed)
    return tiny.stir(timm.create_model(arch, **{"num_classes": 3} | options))


def under(prefix, model):
    return {prefix + key: tensor for key, tensor in model.state_dict().items()}


def plain_loop(model, folder, **given):
    config = timm.data.resolve_data_config(given, model=model)
    images = ImageFolder(folder, timm.data.create_transform(**config))
    pixels, targets = next(iter(torch.utils.data.DataLoader(images, len(images))))
    logits = model(pixels)
    loss = torch.nn.functional.cross_entropy(logits, targets).item()
    return (logits.argmax(1) == targets).sum().item() / len(images), pytest.approx(loss, abs=1e-5)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tiny.colour_folders(tmp_path_factory.mktemp("set"), 3, size=(50, 70))


FORMS = {
    "plain.pth": lambda m, _: m.state_dict(),
    "weights.safetensors": lambda m, _: m.state_dict(),
    "parallel.bin": lambda m, _: torch.nn.DataParallel(m).state_dict(),
    "compiled.pt": lambda m, _: {"model": under("module._orig_mod.", m), "best": np.float64(0.5)},
    "lightning.ckpt": lambda m, _: {
        "state_dict": under("net.", m) | {"criterion.weight": torch.ones(3)},
        "hyper_parameters": Settings(folder=Path("data")),
        "optimizer_states": [{}],
    },
    "timm-ema.pth.tar": lambda m, other: {
        "state_dict": other.state_dict(),
        "state_dict_ema": m.state_dict(),
        "optimizer": torch.optim.SGD(m.parameters()).state_dict(),
    },
    "torchvision-ema.pth": lambda m, other: {
        "model": other.state_dict(),
        "model_ema": torch.optim.swa_utils.AveragedModel(m).state_dict(),
    },
    "lightning-ema.ckpt": lambda m, other: {
        "state_dict": under("model.", other) | under("ema.", m)
    },
}


@pytest.mark.parametrize("arch", ["test_vit", "test_resnet"])
@pytest.mark.parametrize("name", FORMS)
def test_each_form_scores_as_a_plain_loop_does(vitdemo, data, tmp_path, arch, name):
    model, file = network(arch), tmp_path / name
    save = save_file if name.endswith("safetensors") else torch.save
    save(FORMS[name](model, network(arch, seed=1)), file)
    ran = vitdemo("evaluate", data, "--model", file, "--arch", arch, "--json")
    assert (ran.json["accuracy"], ran.json["loss"]) == plain_loop(model, data)
    assert ("EMA weights" in ran.err) == ("ema" in name)
    assert "order is assumed: 0 blue, 1 green, 2 red" in ran.err
    assert f"Assumed for {arch}: a mean of 0.5" in ran.err


@pytest.mark.parametrize("arch", ["test_vit", "test_resnet"])
def test_another_size_mean_and_std(vitdemo, data, tmp_path, arch):
    model = network(arch, **{"img_size": 96, "global_pool": "avg"} if "vit" in arch else {})
    torch.save(
        {"args": argparse.Namespace(model=arch), "model": model.state_dict()}, tmp_path / "a.pt"
    )
    flags = ["--mean", "[0.1, 0.2, 0.3]", "--std", "0.25", *(["--size", 96] * ("vit" not in arch))]
    ran = vitdemo("evaluate", data, "--model", tmp_path / "a.pt", *flags, "--json")
    given = {"input_size": (3, 96, 96), "mean": (0.1, 0.2, 0.3), "std": (0.25,) * 3}
    assert (ran.json["accuracy"], ran.json["loss"]) == plain_loop(model, data, **given)
    assert "a mean of" not in ran.err


def test_labels_come_from_the_file_or_the_user(vitdemo, data, tmp_path):
    saved = {"arch": "test_vit", "weights": network().state_dict()}
    torch.save(saved | {"class_to_idx": {"blue": 2, "red": 0, "green": 1}}, tmp_path / "named.pt")
    torch.save(saved, tmp_path / "unnamed.pt")
    assert library.load(tmp_path / "named.pt").labels == tiny.LABELS
    named = vitdemo("evaluate", data, "--model", tmp_path / "named.pt", "--json").json
    flags = ("--model", tmp_path / "unnamed.pt", "--json")
    told = vitdemo("evaluate", data, *flags, "--labels", "red,green,blue").json
    assert named["per_class"] == told["per_class"]
    two = tiny.colour_folders(tmp_path / "two", 1, ("a", "b"))
    assert vitdemo("evaluate", two, *flags).refused("3 outputs without names", "--labels")


HEADLESS = {key: t for key, t in network().state_dict().items() if not key.startswith("head")}


@pytest.mark.parametrize(
    ("stored", "arch", "cause"),
    [
        (HEADLESS, "test_vit", "it lacks head.weight, head.bias"),
        (network().state_dict() | {"extra": torch.ones(1)}, "test_vit", "it also has extra"),
        (network(embed_dim=32).state_dict(), "test_vit", "the shapes differ for cls_token"),
        (network().state_dict(), "test_resnet", "it lacks conv1"),
        (network().state_dict(), None, "Give arch="),
        (under("trunk.", network()) | {"top.weight": torch.ones(2, 3)}, "test_vit", "holds top"),
        (network().state_dict(), "hf-hub:someone/model", "no architecture"),
        (torch.nn.Linear(1, 1), "test_vit", r"state_dict\(\)"),
        ([1, 2], "test_vit", "holds no state dict"),
    ],
)
def test_a_mismatch_is_refused_by_name(tmp_path, stored, arch, cause):
    torch.save(stored, tmp_path / "model.pth")
    with pytest.raises(library.InputError, match=cause):
        library.load(tmp_path / "model.pth", arch=arch)


@pytest.mark.parametrize("name", ["half.pth", "half.safetensors"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"half a file")
    with pytest.raises(library.InputError, match=f"{name} is damaged"):
        library.load(tmp_path / name, arch="test_vit")
