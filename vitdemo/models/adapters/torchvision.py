"""torchvision's classifiers, from a file of weights. Their parts are measured like any module's."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torchvision import models

from vitdemo.models.adapters import generic
from vitdemo.models.classifier import Classifier
from vitdemo.models.files.reshaping import (
    Weights,
    fill,
    input_channels,
    refit_head,
)
from vitdemo.models.labels import imagenet
from vitdemo.models.options import ModelOptions
from vitdemo.models.preprocess import Preprocess
from vitdemo.notices import About, Notice

PREFIX = "torchvision:"  # for a name that timm has too
INCEPTIONS = ("googlenet", "inception_v3")
GREY_MEAN, GREY_STD = (0.449,), (0.226,)
RESCALES = Notice(
    About.PREPROCESSING,
    "It was built with transform_input=False. If it began from torchvision's weights, that was "
    "True: then give a mean and a std of 0.5.",
)


def knows(arch: str) -> bool:
    return arch.removeprefix(PREFIX) in models.list_models(models)


def weight_names(options: ModelOptions) -> set[str]:
    with _shapes_only(str(options.arch)):
        return set(_network(options, {}).state_dict())


def from_weights(
    name: str, weights: Weights, options: ModelOptions, arguments: Mapping[str, Any]
) -> Classifier:
    arch = str(options.arch).removeprefix(PREFIX)
    if arch in INCEPTIONS:  # their side heads serve only in training
        weights = {
            key: value for key, value in weights.items() if not key.lower().startswith("aux")
        }
    network = _network(options, weights)
    last = _last_layer(network).split(".")
    places = (".".join(last[:length]) for length in range(len(last), 0, -1))
    assumed = refit_head(network, weights, *places)
    fill(network, weights)

    usual = next(iter(models.get_model_weights(arch))).transforms()
    size, resize = (usual.crop_size[0],) * 2, (usual.resize_size[0],) * 2
    is_grey = input_channels(network, weights) == 1
    mean, std = (GREY_MEAN, GREY_STD) if is_grey else (tuple(usual.mean), tuple(usual.std))
    preprocess = Preprocess(size, resize, True, mean, std, usual.interpolation.value)
    if isinstance(network, models.VisionTransformer):
        size = (network.image_size,) * 2
    preprocess = preprocess.resized_to(options.size or size)
    names = [imagenet().index_to_description(index) for index in range(1000)]
    model = generic.measured(name, network.requires_grad_(False), preprocess, names)
    model.allows_bfloat16 = True
    return model.with_notice(*assumed, *[RESCALES] * (arch in INCEPTIONS))


def _network(options: ModelOptions, weights: Weights) -> nn.Module:
    arch = str(options.arch).removeprefix(PREFIX)
    settings: dict[str, Any] = (
        {"aux_logits": False, "init_weights": False} if arch in INCEPTIONS else {}
    )
    if (positions := weights.get("encoder.pos_embedding")) is not None and arch.startswith("vit_"):
        settings["image_size"] = int((positions.shape[1] - 1) ** 0.5) * int(arch.split("_")[-1])
    if weights:
        with _shapes_only(arch):
            last = weights.get(f"{_last_layer(models.get_model(arch, **settings))}.weight")
        settings["num_classes"] = 1000 if last is None else len(last)
    network = models.get_model(arch, **settings)
    first = next(layer for layer in network.modules() if isinstance(layer, nn.Conv2d))
    if input_channels(network, weights) == 1:
        first.in_channels, first.weight = 1, nn.Parameter(first.weight[:, :1].clone())
    return network


def _shapes_only(arch: str) -> torch.device:
    """RegNet computes its widths with tensors, which therefore need values."""
    return torch.device("cpu" if "regnet" in arch else "meta")


def _last_layer(network: nn.Module) -> str:
    return [name for name, _ in network.named_parameters()][-1].rpartition(".")[0]
