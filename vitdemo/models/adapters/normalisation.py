"""Whether a user's module normalises its input itself, or needs that done for it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.caller import setting
from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel, Logits, shared_copy
from vitdemo.models.options import ModelOptions
from vitdemo.models.randomness import same_draws

LIBRARIES = ("timm.models.", "torchvision.models.", "transformers.models.")
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
STANDARD_ERRORS = 5  # random filters pass this once in three million times


def held_values(network: nn.Module) -> Iterator[tuple[str, ModelOptions]]:
    """Each layer that has a `mean` and a `std` for pixels, as `Normalize` has, and their values."""
    for path, layer in network.named_modules():
        mean, std = getattr(layer, "mean", None), getattr(layer, "std", None)
        if isinstance(mean, Tensor | list | tuple) and isinstance(std, Tensor | list | tuple):
            with suppress(InputError):  # then they are something else
                yield path, ModelOptions.of(mean=mean, std=std)


@torch.no_grad()
def used_values(model: ImageModel) -> ModelOptions | None:
    """The mean and std that a layer holds and uses. Some hold them only for others to read."""

    def logits_of(each: ImageModel) -> Logits:
        with same_draws(model.device):
            return each(model.noise())

    for path, values in held_values(model.get_submodule("network")):
        changed = shared_copy(model)
        layer: Any = dict(changed.get_submodule("network").named_modules())[path]
        if isinstance(layer.mean, Tensor):
            shifted = layer.mean + 0.5
            layer.mean = nn.Parameter(shifted) if isinstance(layer.mean, nn.Parameter) else shifted
        else:
            layer.mean = [value + 0.5 for value in layer.mean]
        if not torch.equal(logits_of(changed), logits_of(model)):
            return values
    return None


def check_takes_pixels(model: ImageModel) -> None:
    """Asks for a mean and a std where plain pixels would reach a library's trained network.

    Such a network was most likely trained on normalised input, and does not say with which values.
    """
    if not any(type(layer).__module__.startswith(LIBRARIES) for layer in model.modules()):
        return
    first = _first_convolution(model)
    if first is None:
        return
    filters, inputs = first
    if _are_learned(filters) and inputs.max() - inputs.min() <= 1:
        imagenet = f"{setting('mean', IMAGENET_MEAN)}, {setting('std', IMAGENET_STD)}"
        raise InputError(
            f"How was the input of {model.name} normalised in training? For ImageNet's values, "
            f"give {imagenet}. For plain pixels, give {setting('mean', 0)}, {setting('std', 1)}."
        )


@torch.no_grad()
def _first_convolution(model: ImageModel) -> tuple[Tensor, Tensor] | None:
    """Its filters, and what it is given."""
    hooked, calls = shared_copy(model), []
    for layer in hooked.modules():
        if isinstance(layer, nn.Conv2d) and layer.in_channels == 3:
            layer.register_forward_pre_hook(lambda it, inputs: calls.append((it.weight, inputs[0])))
    hooked(model.noise())
    return calls[0] if calls else None


def _are_learned(filters: Tensor) -> bool:
    """Training on photos ties a filter's red weights to its green ones. Chance does not."""
    if filters.shape[1] < 2:
        return False
    red, green = filters[:, 0].flatten(), filters[:, 1].flatten()
    return bool(
        torch.cosine_similarity(red, green, dim=0).abs() > STANDARD_ERRORS / len(red) ** 0.5
    )
