"""timm's networks, and ours, which have the same parts under the same names.

timm takes seconds to import, and our own networks do without it.
"""

import inspect
import math
import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

import torch
from jaxtyping import Float
from torch import Tensor, nn

from vitdemo.caller import setting
from vitdemo.errors import InputError
from vitdemo.models.adapters import generic
from vitdemo.models.base import Logits, TokenLayout, Tokens
from vitdemo.models.classifier import Classifier
from vitdemo.models.files.reshaping import (
    Misfit,
    Weights,
    fill,
    input_channels,
    misfits,
    refit_head,
)
from vitdemo.models.hooks import input_and_logits, output_and_logits
from vitdemo.models.labels import numbered_labels
from vitdemo.models.options import ModelOptions
from vitdemo.models.preprocess import Interpolation, Pixels, Preprocess
from vitdemo.models.probing import probed

# These have a ViT's parts, and no one map of attention among the tokens in each block.
OTHER_ATTENTION = (".cait", ".convit", ".xcit")


class TimmClassifier(Classifier):
    def __init__(
        self, name: str, network: Any, preprocess: Preprocess, labels: Sequence[str]
    ) -> None:
        super().__init__(name, network, preprocess, labels)
        self.layout = _layout(network)
        self.channels_last = getattr(network, "output_fmt", None) == "NHWC"

    def set_size(self, size: tuple[int, int]) -> None:
        """A CNN takes any size, and timm resamples a ViT's position embeddings."""
        if hasattr(self.network, "set_input_size"):
            self.network.set_input_size(img_size=size)
        elif hasattr(self.network, "patch_embed"):
            super().set_size(size)
        self.layout = _layout(self.network)

    @property
    def blocks(self) -> Any:
        return self.network.blocks

    def read_out(self, tokens: Tokens) -> Logits:
        return self.as_logits(self.network.forward_head(self.network.norm(tokens)))

    @cached_property
    def has_feature_map(self) -> bool:  # type: ignore[override]
        """Not if the head reads several grids, or a class token and not the last patches."""
        if self.layout:
            return True
        if any("cls_token" in name for name, _ in self.network.named_parameters()):
            return False
        return isinstance(self.network.forward_features(self.normalise(self.noise())), Tensor)

    def feature_map(self, pixels: Pixels) -> tuple[Tensor, Logits]:
        if self.layout:
            last = self.blocks[-1]
            if getattr(last, "post_norm", False) or not hasattr(last, "norm1"):
                return input_and_logits(self, last, pixels)
            return output_and_logits(self, last.norm1, pixels)
        features = self.network.forward_features(self.normalise(pixels))
        if features.ndim == 3:  # tokens with no global attention: the patches come last
            side = math.isqrt(features.shape[1])
            prefix, patches = features.split([features.shape[1] - side**2, side**2], dim=1)
            grid = patches.mT.unflatten(2, (side, side))
            features = torch.cat([prefix, grid.flatten(2).mT], dim=1)
        else:
            grid = features.permute(0, 3, 1, 2) if self.channels_last else features
            features = grid.permute(0, 2, 3, 1) if self.channels_last else grid
        return grid, self.as_logits(self.network.forward_head(features))

    @property
    def has_cls(self) -> bool:
        return getattr(self.network, "cls_token", None) is not None

    @property
    def position_embeddings(self) -> Float[Tensor, "1 tokens width"] | None:
        """Those that are learned and added to the tokens."""
        positions = getattr(self.network, "pos_embed", None)
        return positions if isinstance(positions, Tensor) else None

    @property
    def has_relative_positions(self) -> bool:
        return getattr(self.network, "rope", None) is not None or any(
            "relative_position" in name or "rel_pos" in name for name in self.network.state_dict()
        )

    @property
    def patch_filters(self) -> Float[Tensor, "width channels p p"] | None:
        """The projection from a patch to a token. None for a convolutional stem."""
        embedding = self.network.patch_embed
        weight = getattr(getattr(embedding, "proj", None), "weight", None)
        shape = (self.preprocess.channels, *embedding.patch_size)
        fits = weight is not None and weight[0].numel() == math.prod(shape)
        return weight.reshape(-1, *shape) if weight is not None and fits else None


def _layout(network: Any) -> TokenLayout | None:
    parts = ("patch_embed", "blocks", "norm", "num_prefix_tokens")
    if not all(hasattr(network, part) for part in parts):
        return None
    if any(type(block).__module__.endswith(OTHER_ATTENTION) for block in network.blocks):
        return None
    grid, prefix = tuple(network.patch_embed.grid_size), network.num_prefix_tokens
    token = getattr(network, "reg_token", None)
    layout = partial(TokenLayout, grid, prefix, registers=0 if token is None else token.shape[1])
    if getattr(network, "attn_pool", None) is not None:
        return layout("attention")
    if network.global_pool == "token":
        return layout("token", 2 if hasattr(network, "head_dist") else 1)
    return layout("mean")


def open_model(name: str, source: str, device: torch.device) -> TimmClassifier:
    import timm

    if Path(source).is_dir():
        source = f"local-dir:{source}"
    elif not timm.is_model(source):
        source = f"hf-hub:{source}"
    return from_timm(name, timm.create_model(source, pretrained=True))


def wrap_module(
    name: str, module: Any, size: tuple[int, int] | None, channels: int
) -> Classifier | None:
    if not hasattr(module, "pretrained_cfg"):  # built from its class, and not by `create_model`
        return generic.wrap_module(name, module, size or _built_for(module), channels)
    model = from_timm(name, module)
    usual = model.preprocess
    if size and size != usual.size:
        model.set_size(size)
        model.set_preprocess(usual.resized_to(size))
    model.set_preprocess(model.preprocess.unnormalised(channels))
    output = generic.try_out(name, module, model.noise())
    if generic.is_plain(output, module.num_classes or getattr(module, "head_hidden_size", 0)):
        return model.with_notice(generic.usual_normalisation("timm", usual.mean, usual.std))
    return generic.measured(name, module, model.preprocess)  # its head was swapped by hand


def _built_for(network: Any) -> tuple[int, int] | None:
    return getattr(getattr(network, "patch_embed", None), "img_size", None)


def from_timm(name: str, network: Any, labels: Sequence[str] | None = None) -> TimmClassifier:
    import timm

    config = timm.data.resolve_model_data_config(network)
    # The data config keeps the pretrained size even where the network was built for another.
    height, width = _built_for(network) or config["input_size"][1:]
    channels = _channels(network) or config["input_size"][0]
    mean, std = (
        tuple(values) if len(values) == channels else (round(fmean(values), 3),) * channels
        for values in (config["mean"], config["std"])
    )
    kind: Any = (
        config["interpolation"] if config["interpolation"] in get_args(Interpolation) else "bicubic"
    )
    size, keep_aspect = (height, width), config["crop_mode"] != "squash"
    stated = Preprocess(size, size, keep_aspect, mean, std, kind).resized_to(
        size, min(config["crop_pct"], 1)
    )
    used = config | {"input_size": (channels, *size), "mean": mean, "std": std}
    preprocess = probed(name, timm.data.create_transform(**used), channels, stated)
    return TimmClassifier(name, network, preprocess, labels or _labels(network))


def _channels(network: Any) -> int | None:
    first = next((layer for layer in network.modules() if isinstance(layer, nn.Conv2d)), None)
    return first.in_channels if first and first.in_channels in (1, 3) else None


def _labels(network: Any) -> Sequence[str]:
    import timm

    classes = range(network.num_classes)
    if len(names := network.pretrained_cfg.get("label_names") or ()) == len(classes):
        return list(names)
    if subset := timm.data.infer_imagenet_subset(network):
        return list(map(timm.data.ImageNetInfo(subset).index_to_description, classes))
    return numbered_labels(len(classes))


def knows(arch: str) -> bool:
    import timm

    return bool(re.fullmatch(r"[\w.]+", arch)) and timm.is_model(arch)


def weight_names(options: ModelOptions) -> set[str]:
    return set(_skeleton(options.arch).state_dict())


def from_weights(
    name: str, weights: Weights, options: ModelOptions, arguments: Mapping[str, Any]
) -> TimmClassifier:
    import timm

    built = _recorded_architecture(arguments)
    built |= _fitting(_skeleton(options.arch, **built), weights, options.size)
    bare = _skeleton(options.arch, **built)
    heads = bare.pretrained_cfg["classifier"]
    heads = [heads] if isinstance(heads, str) else list(heads)
    refit_head(bare, weights, *heads)
    if faults := misfits(bare, weights):  # before any memory is taken
        raise Misfit(faults)
    network = timm.create_model(options.arch, **built)
    assumed = refit_head(network, weights, *heads)
    fill(network, weights)
    model = from_timm(name, network)
    output = generic.try_out(name, network, model.noise())
    if model.labels and output.shape[1] != network.num_classes:  # a head of her own
        network.num_classes = output.shape[1]
        model = from_timm(name, network)
    return model.with_notice(*assumed)


def _skeleton(arch: str | None, **options: Any) -> Any:
    """The network's names and shapes, which take no memory."""
    import timm

    with torch.device("meta"):
        return timm.create_model(arch, **options)


def _recorded_architecture(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """What train.py passed to the network. A file may set its shape, and not where to load from."""
    import timm

    extra = arguments.get("model_kwargs")
    options = dict(extra) if isinstance(extra, Mapping) else {}
    options |= {"global_pool": arguments.get("gp"), "bn_eps": arguments.get("bn_eps")}
    loading = inspect.signature(timm.create_model).parameters
    for key, value in options.items():
        values = value if isinstance(value, list | tuple) else [value]
        is_plain = all(_is_plain(each) for each in values)
        if key in loading or "pretrained" in str(key) or not is_plain:
            raise InputError(f'The model argument "{key}" that it recorded cannot be honoured.')
    return {key: value for key, value in options.items() if value is not None}


def _is_plain(value: object) -> bool:
    is_word = isinstance(value, str) and bool(re.fullmatch(r"\w*", value))
    return value is None or is_word or (isinstance(value, int | float) and abs(value) <= 10_000)


def _fitting(network: Any, weights: Weights, size: tuple[int, int] | None) -> dict[str, Any]:
    """The classes, channels, input size and pooling with which `network` takes these weights."""
    options: dict[str, Any] = {}
    heads = network.pretrained_cfg["classifier"]
    path = heads if isinstance(heads, str) else heads[0]
    if (head := weights.get(f"{path}.weight")) is not None:
        options["num_classes"] = len(head)
    elif not network.num_classes:
        options["num_classes"] = int(any(key.startswith(f"{path}.") for key in weights))
    if _channels(network) and (channels := input_channels(network, weights)) != _channels(network):
        options["in_chans"] = channels
    if "fc_norm.weight" in weights and "fc_norm.weight" not in network.state_dict():
        options["global_pool"] = "avg"
    embedding = getattr(network, "patch_embed", None)
    if getattr(embedding, "img_size", None) and size:
        options["img_size"] = size
    own, theirs = getattr(network, "pos_embed", None), weights.get("pos_embed")
    if own is not None and theirs is not None and embedding and (size or own.shape != theirs.shape):
        more = (theirs.numel() - own.numel()) // network.embed_dim
        patches, (down, across) = embedding.num_patches + more, embedding.patch_size
        fits = size and (size[0] // down) * (size[1] // across) == patches
        if not fits and patches > 0 and (side := math.isqrt(patches)) ** 2 == patches:
            options["img_size"] = side * down  # a size that was given then resamples the positions
        elif not fits:
            raise InputError(
                f"These weights are for {patches} patches, which make no square. Give "
                f"{setting('size')} their height and width, as in 256x128."
            )
    return options


def parameter_groups(network: Any) -> list[list[str]]:
    """The names of the parameters, stage by stage from the input."""
    from timm.models import group_parameters

    ours = {"blocks": r"^blocks\.(\d+)"}
    matcher = network.group_matcher() if hasattr(network, "group_matcher") else ours
    return list(group_parameters(network, matcher).values())


def call_every_layer(network: nn.Module) -> None:
    """EVA and BEiT would otherwise read a layer's weight directly, and so miss a LoRA adapter."""
    layer: Any
    for layer in network.modules():
        if hasattr(layer, "qkv_bias_separate"):
            layer.qkv_bias_separate = True
