"""timm's models: by name, from a folder or the Hub, or as a module in memory."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

import timm
from torch import nn

from vitdemo.models.adapters import generic, normalisation
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.classifier import Classifier
from vitdemo.models.labels import numbered_labels
from vitdemo.models.options import ModelOptions
from vitdemo.models.preprocess import Interpolation, Preprocess
from vitdemo.models.probing import probed


def open_model(name: str, source: str) -> TimmClassifier:
    if Path(source).is_dir():
        source = f"local-dir:{source}"
    elif not timm.is_model(source):
        source = f"hf-hub:{source}"
    return from_timm(name, timm.create_model(source, pretrained=True))


def wrap_module(name: str, module: Any, options: ModelOptions, channels: int) -> Classifier | None:
    if not hasattr(module, "pretrained_cfg"):  # built from its class, so timm states nothing of it
        options = options.over(ModelOptions.of(size=_built_for(module)))
        return generic.wrap_module(name, module, options, channels)

    preprocess = preprocess_of(name, module)
    outputs = generic.outputs_of(name, module, preprocess, len(options.labels or ()) or None)
    expected = module.num_classes or getattr(module, "head_hidden_size", 0)
    model: Classifier
    if (
        outputs.is_plain
        and outputs.width == expected
        and not any(normalisation.held_values(module))
    ):
        model = TimmClassifier(name, module, preprocess, _labels(module))
    else:  # its head or its first layer was changed by hand
        if options.size and options.size != preprocess.size:
            resizable = TimmClassifier(name, module, preprocess, ())
            resizable.set_size(options.size)
            preprocess = preprocess.resized_to(options.size)
        model = generic.users_module(name, module, preprocess, options)
    model.assumption = f"It takes timm's preprocessing for {module.pretrained_cfg['architecture']}"
    return model


def from_timm(name: str, network: Any, labels: Sequence[str] | None = None) -> TimmClassifier:
    return TimmClassifier(name, network, preprocess_of(name, network), labels or _labels(network))


def preprocess_of(name: str, network: Any) -> Preprocess:
    config = timm.data.resolve_model_data_config(network)
    # The data config keeps the pretrained size and channels, even for a network built for others.
    height, width = _built_for(network) or config["input_size"][1:]
    channels = channels_of(network) or config["input_size"][0]

    def for_each_channel(values: Sequence[float]) -> tuple[float, ...]:
        return tuple(values) if len(values) == channels else (round(fmean(values), 3),) * channels

    mean, std = for_each_channel(config["mean"]), for_each_channel(config["std"])
    is_known = config["interpolation"] in get_args(Interpolation)
    stated = Preprocess(
        size=(height, width),
        resize=(height, width),
        keep_aspect=config["crop_mode"] != "squash",
        mean=mean,
        std=std,
        interpolation=config["interpolation"] if is_known else "bicubic",
    ).resized_to((height, width), min(config["crop_pct"], 1))
    config |= {"input_size": (channels, height, width), "mean": mean, "std": std}
    return probed(name, timm.data.create_transform(**config), channels, stated)


def channels_of(network: nn.Module) -> int | None:
    first = next((layer for layer in network.modules() if isinstance(layer, nn.Conv2d)), None)
    return first.in_channels if first and first.in_channels in (1, 3) else None


def _built_for(network: Any) -> tuple[int, int] | None:
    return getattr(getattr(network, "patch_embed", None), "img_size", None)


def _labels(network: Any) -> Sequence[str]:
    names = network.pretrained_cfg.get("label_names") or ()
    if len(names) == network.num_classes:
        return list(names)
    if subset := timm.data.infer_imagenet_subset(network):
        imagenet = timm.data.ImageNetInfo(subset)
        return [imagenet.index_to_description(index) for index in range(network.num_classes)]
    return numbered_labels(network.num_classes)
