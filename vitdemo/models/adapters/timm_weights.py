"""One of timm's architectures, built to fit a file of weights."""

import inspect
import math
import re
from collections.abc import Mapping
from typing import Any

import timm
import torch

from vitdemo.caller import setting
from vitdemo.errors import InputError
from vitdemo.models.adapters import generic
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.adapters.timm_models import channels_of, from_timm
from vitdemo.models.files import questions
from vitdemo.models.files.reshaping import (
    Misfit,
    Weights,
    fill,
    input_channels,
    misfits,
    refit_head,
)
from vitdemo.models.options import ModelOptions

PREFIX = "timm:"
# The same weights fit torchvision's, which may rescale its input. So its name alone does not do.
AMBIGUOUS = ("inception_v3",)
LARGEST_ARGUMENT = 10_000


def knows(arch: str) -> bool:
    name = arch.removeprefix(PREFIX)
    return arch not in AMBIGUOUS and bool(re.fullmatch(r"[\w.]+", name)) and timm.is_model(name)


def weight_names(options: ModelOptions) -> set[str]:
    questions.check_questions(options, "head_activation")
    return set(_without_memory(_name(options)).state_dict())


def from_weights(
    name: str, weights: Weights, options: ModelOptions, arguments: Mapping[str, Any]
) -> TimmClassifier:
    arch, settings = _name(options), _recorded_settings(arguments)
    settings |= _settings_that_fit(_without_memory(arch, **settings), weights, options.size)
    trial = _without_memory(arch, **settings)
    refit_head(trial, weights, _heads(trial), options)
    if faults := misfits(trial, weights):
        raise Misfit(faults)

    network = timm.create_model(arch, **settings)
    has_own_head = refit_head(network, weights, _heads(network), options)
    fill(network, weights)
    model = from_timm(name, network)
    if has_own_head and model.labels:
        network.num_classes = generic.outputs_of(name, network, model.preprocess).width
        model = from_timm(name, network)
    return model


def _name(options: ModelOptions) -> str:
    return questions.architecture(options).removeprefix(PREFIX)


def _without_memory(arch: str, **settings: Any) -> Any:
    """The network with its names and shapes, but no values."""
    with torch.device("meta"):
        return timm.create_model(arch, **settings)


def _heads(network: Any) -> list[str]:
    """A distilled model has two."""
    heads = network.pretrained_cfg["classifier"]
    return [heads] if isinstance(heads, str) else list(heads)


def _recorded_settings(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """What train.py passed to the network. A file may set its shape, but not where to load from."""
    extra = arguments.get("model_kwargs")
    settings = dict(extra) if isinstance(extra, Mapping) else {}
    settings |= {"global_pool": arguments.get("gp"), "bn_eps": arguments.get("bn_eps")}
    for_loading = inspect.signature(timm.create_model).parameters
    for key, value in settings.items():
        values = value if isinstance(value, list | tuple) else [value]
        if key in for_loading or "pretrained" in str(key) or not all(map(_is_plain, values)):
            raise InputError(f'The model argument "{key}" that it recorded cannot be honoured.')
    return {key: value for key, value in settings.items() if value is not None}


def _is_plain(value: object) -> bool:
    if isinstance(value, str):
        return bool(re.fullmatch(r"\w*", value))
    return value is None or (isinstance(value, int | float) and abs(value) <= LARGEST_ARGUMENT)


def _settings_that_fit(
    network: Any, weights: Weights, size: tuple[int, int] | None
) -> dict[str, Any]:
    """The classes, channels, pooling and input size with which `network` takes these weights."""
    settings: dict[str, Any] = {}
    head = _heads(network)[0]
    if f"{head}.weight" in weights:
        settings["num_classes"] = len(weights[f"{head}.weight"])
    elif not network.num_classes and any(key.startswith(f"{head}.") for key in weights):
        settings["num_classes"] = 1  # a head for `refit_head` to replace
    if channels_of(network) and input_channels(network, weights) != channels_of(network):
        settings["in_chans"] = input_channels(network, weights)
    if "fc_norm.weight" in weights and "fc_norm.weight" not in network.state_dict():
        settings["global_pool"] = "avg"
    if image_size := _size_that_fits(network, weights, size):
        settings["img_size"] = image_size
    return settings


def _size_that_fits(
    network: Any, weights: Weights, size: tuple[int, int] | None
) -> tuple[int, int] | None:
    """The size for which the file has position embeddings. Another `size` then resamples them."""
    embedding = getattr(network, "patch_embed", None)
    own, stored = getattr(network, "pos_embed", None), weights.get("pos_embed")
    if embedding is None or own is None or stored is None:
        return size if getattr(embedding, "img_size", None) else None
    if not size and own.shape == stored.shape:
        return None

    patches = embedding.num_patches + (stored.numel() - own.numel()) // network.embed_dim
    patch_height, patch_width = embedding.patch_size
    if size and (size[0] // patch_height) * (size[1] // patch_width) == patches:
        return size
    side = math.isqrt(max(patches, 0))
    if side and side**2 == patches:
        return side * patch_height, side * patch_width
    raise InputError(
        f"These weights are for {patches} patches, which make no square. Give "
        f"{setting('size')} their height and width, as in 256x128."
    )
