"""A module in memory as a model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

import torch
from torch import nn

from vitdemo.errors import InputError, first_line
from vitdemo.models import adapters, contract
from vitdemo.models.base import ImageModel, Logits, Model, shared_copy
from vitdemo.models.hardware import pick_device
from vitdemo.models.loading import adjust, check_weights
from vitdemo.models.options import FurtherKeywords, ModelOptions, PerChannel, Size
from vitdemo.models.preprocess import Pixels
from vitdemo.notices import About, Notice


class Unsized(nn.Module):
    """A wrapped module whose input size nobody knows. It takes that of the images that it meets."""

    def __init__(self, labels: Sequence[str] | None, wrap_at: Callable[..., Any]) -> None:
        super().__init__()
        self.labels, self._wrap_at = tuple(labels or ()), wrap_at

    def at(self, size: tuple[int, int]) -> ImageModel:
        notice = f"No size was given, so it gets the first image's: {size[1]} × {size[0]} px."
        return self._wrap_at(size=size).with_notice(Notice(About.PREPROCESSING, notice))

    def forward(self, pixels: Pixels) -> Logits:
        return self.at((pixels.shape[-2], pixels.shape[-1]))(pixels)


def wrap(
    module: nn.Module,
    labels: Sequence[str] | None = None,
    *,
    size: Size | None = None,
    mean: PerChannel | None = None,
    std: PerChannel | None = None,
    channels: int = 3,
    device: str | None = None,
    **keywords: Unpack[FurtherKeywords],
) -> ImageModel | Unsized:
    """A classifier for the verbs, from a module that maps a batch of images to logits.

    `size` is the input's side, or its height and width. Without `mean` and `std` the module gets
    pixels in [0, 1]. It keeps its own mode, device and gradients: the model is a frozen copy that
    shares its weights.
    """
    if not isinstance(module, nn.Module):
        raise InputError("wrap takes an nn.Module. For a name or a path, call vitdemo.load.")
    if isinstance(module, Model | Unsized):
        raise InputError("That is a model already. Give it to a verb as it is.")
    if channels not in (1, 3):
        raise InputError(f"A model has 1 or 3 channels, and not {channels}.")
    if isinstance(labels, str):
        raise InputError('Give a list of labels, such as ["cat", "dog"].')
    options, network = (
        ModelOptions.of(size=size, mean=mean, std=std, **keywords),
        _frozen_copy(module, device),
    )
    name = type(network).__name__
    model = adapters.for_module(network).wrap_module(name, network, options.size, channels)
    if model is None:
        same: dict[str, Any] = {"mean": mean, "std": std, "channels": channels, "device": device}
        return Unsized(labels, partial(wrap, module, labels, **same, **keywords))
    if options.mean or options.std:
        model.notices = model.notices_except(About.PREPROCESSING)
    adjust(model, options)
    check_weights(model)
    model.to(next(network.parameters(), torch.empty(0)).device).eval()
    contract.check(model)
    return model if labels is None else model.with_labels(list(labels))


def _frozen_copy(module: nn.Module, device: str | None) -> nn.Module:
    while isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    module = dict(module.named_children()).get("_orig_mod", module)  # under `torch.compile`
    frozen = ((p, nn.Parameter(p.detach(), requires_grad=False)) for p in module.parameters())
    try:
        network = shared_copy(module, *frozen)
    except Exception as error:  # a module may hold anything
        name = type(module).__name__
        raise InputError(f"{name} cannot be copied: {first_line(error)}.") from error
    for parameter in network.parameters():  # TorchScript copies its own
        parameter.detach_()
    return network.float().eval().to(pick_device(device) if device else None)
