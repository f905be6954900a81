"""`trace`."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Unpack

import torch
from jaxtyping import Float
from torch import Tensor

from vitdemo.api.inputs import (
    AnyImage,
    AnyModel,
    ModelKeywords,
    any_images,
    any_model,
    image_notices,
)
from vitdemo.api.models import as_image_model
from vitdemo.api.results import Result, about
from vitdemo.errors import InputError
from vitdemo.explanations import trace as recording
from vitdemo.explanations.ablation import Effects, head_effects
from vitdemo.explanations.trace import Head
from vitdemo.explanations.traced_photo import is_unfamiliar
from vitdemo.models.base import ImageModel
from vitdemo.models.familiarity import unfamiliar_notice
from vitdemo.models.labels import class_index
from vitdemo.models.preprocess import Pixels
from vitdemo.notices import announce


@dataclass(frozen=True)
class Traced(Result):
    """One image's way through a ViT. Token `prefix + row * columns + column` is a patch."""

    attention: Float[Tensor, "layers heads tokens tokens"] = field(repr=False)  # queries by keys
    tokens: Float[Tensor, "layers tokens width"] = field(repr=False)  # after each block
    logits: Float[Tensor, " classes"]
    grid: tuple[int, int]
    prefix: int  # how many tokens stand before the patches: CLS, registers
    heads_off: tuple[Head, ...]
    traced_model: ImageModel = field(repr=False, kw_only=True)
    pixels: Pixels = field(repr=False, kw_only=True)

    def head_effects(self, target: str | int | None = None) -> Effects:
        """What each head gives to a class, by default the predicted one.

        It is the gradient of the class's log-odds for a factor on the head's output.
        """
        model = self.traced_model
        model.require_labels()
        index = int(self.logits.argmax()) if target is None else class_index(model, target)
        traced = recording.trace(model, self.pixels, gradients=True, heads_off=self.heads_off)
        return head_effects(model, traced, index)

    def __str__(self) -> str:
        layers, heads, tokens, _ = self.attention.shape
        rows, columns = self.grid
        lines = [
            f"{self.model}: {layers} layers of {heads} heads.",
            f"{tokens} tokens of {self.tokens.shape[-1]} numbers each: {self.prefix} in front, "
            f"then {rows} x {columns} patches.",
        ]
        if self.heads_off:
            lines.append(f"Heads off: {', '.join(map(str, self.heads_off))}.")
        return "\n".join(lines)


def trace(
    model: AnyModel,
    image: AnyImage,
    *,
    heads_off: Iterable[Head] = (),
    **keywords: Unpack[ModelKeywords],
) -> Traced:
    """Attention, tokens and logits as tensors.

    `heads_off` lists (layer, head), counted from 0. The output of those heads is set to zero.
    """
    off = _pairs(heads_off)
    images = any_images(image)
    if len(images) > 1:
        raise InputError(f"trace takes one image, and got {len(images)}.")
    photo = images[0].open()
    loaded = as_image_model(any_model(model, "classifier", keywords, [photo]))
    announce(loaded.notices)
    pixels = loaded.view(photo)
    traced = recording.trace(loaded, pixels, heads_off=off)
    loaded.require_numbers(traced.logits)
    if len({layer.shape for layer in traced.attention}) > 1:
        raise InputError(f"The layers of {loaded.name} differ in their number of heads.")
    notices = image_notices(images)
    if is_unfamiliar(loaded, pixels):
        notices.append(unfamiliar_notice(loaded))
    announce(notices)
    return Traced(
        attention=torch.cat(traced.attention).cpu(),
        tokens=torch.cat(traced.tokens).cpu(),
        logits=traced.logits[0].cpu(),
        grid=traced.layout.grid,
        prefix=traced.layout.prefix,
        heads_off=off,
        traced_model=loaded,
        pixels=pixels,
        **about(loaded, *notices, inputs=images, heads_off=off),
    )


def _pairs(heads_off: Any) -> tuple[Head, ...]:
    """Of plain whole numbers, whether they came in a list, an array or a tensor."""
    try:
        pairs = {(operator.index(layer), operator.index(head)) for layer, head in heads_off}
    except (TypeError, ValueError) as error:
        raise InputError(
            "heads_off= takes pairs of a layer and a head, counted from 0, as in [(0, 3), (11, 5)]."
        ) from error
    return tuple(sorted(pairs))
