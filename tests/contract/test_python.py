"""The released Python names."""

import inspect

import pytest
import torch
from PIL import Image

import vitdemo

NAMES = """vit-b16 dinov2-s resnet18 resnet50 clip-b32 siglip-b16 blip smolvlm cifar10-vit
cifar10-vit-robust tomato-vit tomato-cnn flickr8k-siglip-transformer flickr8k-resnet50-transformer
flickr8k-resnet50-lstm"""


def test_load_keeps_its_arguments(released):
    unset = dict.fromkeys(("device", "labels", "arch", "mean", "std", "size"))
    assert vitdemo.load(name=released / "vit", **unset).labels == ("blue", "green", "red")
    templates = inspect.signature(vitdemo.load).parameters["templates"]
    assert templates.default == ("a photo of a {}.",)


def test_the_catalog_keeps_its_names():
    from vitdemo.models.catalog import CATALOG

    assert CATALOG.keys() >= set(NAMES.split())


def test_a_model_is_a_frozen_module_from_pixels_to_logits(released):
    model = vitdemo.load(released / "vit", device="cpu", mean=[0.5] * 3, std=(0.25,) * 3, size=16)
    photo = vitdemo.open_image(released / "images/red/0.png")
    assert (type(photo), photo.mode, photo.size) == (Image.Image, "RGB", (8, 8))
    assert isinstance(model, torch.nn.Module)
    assert not model.training and not any(p.requires_grad for p in model.parameters())
    assert (model.labels, model.notices) == (("blue", "green", "red"), ())
    assert model.view(photo).shape == (1, 3, 16, 16)
    assert model.labels[model(model.view(photo)).argmax()] == "red"
    assert model(torch.rand(2, 3, 21, 30)).shape == (2, 3)


def test_a_zero_shot_model_takes_labels_and_templates(saved):
    model = vitdemo.load(saved("clip"), device="cpu", labels=["a", "b " * 30], templates=["the {}"])
    assert model(torch.rand(1, 3, 32, 32)).shape == (1, 2)
    assert "was cut" in model.notices[0]


def test_bad_input_raises_a_value_error():
    assert issubclass(vitdemo.InputError, ValueError)
    for call in (vitdemo.load, vitdemo.open_image):
        with pytest.raises(vitdemo.InputError):
            call("missing.pth")
