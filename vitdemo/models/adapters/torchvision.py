"""torchvision's classifiers, from a file of weights. Their parts are measured like any module's."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torchvision import models

from vitdemo.caller import setting
from vitdemo.errors import InputError
from vitdemo.models.adapters import generic
from vitdemo.models.classifier import Classifier
from vitdemo.models.files import questions
from vitdemo.models.files.reshaping import Weights, fill, input_channels, refit_head
from vitdemo.models.labels import imagenet
from vitdemo.models.options import ModelOptions
from vitdemo.models.preprocess import Preprocess

PREFIX = "torchvision:"  # for a name that timm has too
INCEPTIONS = ("googlenet", "inception_v3")
GREY_MEAN, GREY_STD = (0.449,), (0.226,)


def knows(arch: str) -> bool:
    return arch.removeprefix(PREFIX) in models.list_models(models)


def weight_names(options: ModelOptions) -> set[str]:
    arch = _name(options)
    more = ["transform_input"] if arch in INCEPTIONS else []
    questions.check_questions(options, "head_activation", *more)
    with _shapes_only(arch):
        return set(_network(arch, {}).state_dict())


def from_weights(
    name: str, weights: Weights, options: ModelOptions, arguments: Mapping[str, Any]
) -> Classifier:
    arch = _name(options)
    if arch in INCEPTIONS:  # their side heads serve only in training
        weights = {key: weights[key] for key in weights if not key.lower().startswith("aux")}
    network: Any = _network(arch, weights)
    last = _last_layer(network).split(".")
    heads = [".".join(last[:length]) for length in range(len(last), 0, -1)]
    refit_head(network, weights, heads, options)
    fill(network, weights)
    if arch in INCEPTIONS:
        network.transform_input = _transforms_input(name, options)

    usual = next(iter(models.get_model_weights(arch))).transforms()
    is_grey = input_channels(network, weights) == 1
    preprocess = Preprocess(
        size=(usual.crop_size[0],) * 2,
        resize=(usual.resize_size[0],) * 2,
        keep_aspect=True,
        mean=GREY_MEAN if is_grey else tuple(usual.mean),
        std=GREY_STD if is_grey else tuple(usual.std),
        interpolation=usual.interpolation.value,
    )
    is_vit = isinstance(network, models.VisionTransformer)
    size = (network.image_size,) * 2 if is_vit else preprocess.size
    preprocess = preprocess.resized_to(options.size or size)
    names = [imagenet().index_to_description(index) for index in range(1000)]
    model = generic.measured(name, network.requires_grad_(False), preprocess, names)
    model.allows_bfloat16 = True
    return model


def _transforms_input(name: str, options: ModelOptions) -> bool:
    """torchvision turns this on when it loads its own weights, and a state dict does not tell."""
    answer = questions.answer_to("transform_input", options)
    if answer is None:
        yes, no = (questions.with_answer(options, "transform_input", it) for it in (True, False))
        timms = f" For timm's network, give {setting('arch', 'timm:inception_v3')}."
        raise InputError(
            f"{name} does not record transform_input, which changes the mean and std of its input. "
            f"If training began from torchvision's weights, give {yes}. If it began from scratch, "
            f"give {no}.{timms if options.arch == 'inception_v3' else ''}"
        )
    return bool(answer)


def _name(options: ModelOptions) -> str:
    return questions.architecture(options).removeprefix(PREFIX)


def _network(arch: str, weights: Weights) -> nn.Module:
    """With the input size, the classes and the channels that the weights are for."""
    settings: dict[str, Any] = {}
    if arch in INCEPTIONS:
        settings |= {"aux_logits": False, "init_weights": False}
    if arch.startswith("vit_") and "encoder.pos_embedding" in weights:
        patches = weights["encoder.pos_embedding"].shape[1] - 1
        patch_size = int(arch.rpartition("_")[2])
        settings["image_size"] = int(patches**0.5) * patch_size
    if weights:
        with _shapes_only(arch):
            last = weights.get(f"{_last_layer(models.get_model(arch, **settings))}.weight")
        settings["num_classes"] = 1000 if last is None else len(last)
    network = models.get_model(arch, **settings)
    if input_channels(network, weights) == 1:
        first = next(layer for layer in network.modules() if isinstance(layer, nn.Conv2d))
        first.in_channels = 1
        first.weight = nn.Parameter(first.weight[:, :1].clone())
    return network


def _shapes_only(arch: str) -> torch.device:
    """RegNet computes its widths with tensors, which therefore need values."""
    return torch.device("cpu" if "regnet" in arch else "meta")


def _last_layer(network: nn.Module) -> str:
    *_, (name, _) = network.named_parameters()
    return name.rpartition(".")[0]
