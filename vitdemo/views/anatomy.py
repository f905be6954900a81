"""A photo's way through a ViT, and experiments on its patches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor

from vitdemo.data.images import to_image
from vitdemo.errors import InputError
from vitdemo.explanations import patches
from vitdemo.explanations.cells import keep_cells
from vitdemo.explanations.trace import trace
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.base import ImageModel, TokenLayout
from vitdemo.models.predictions import Prediction, top_predictions
from vitdemo.models.preprocess import Framing


@dataclass(frozen=True)
class Anatomy:
    model: str
    framing: Framing
    layout: TokenLayout
    has_cls: bool
    width: int
    depth: int
    heads: int
    classes: int
    top: tuple[Prediction, ...]
    position_similarity: Tensor | None
    filters: tuple[Image.Image, ...]


@dataclass(frozen=True)
class Experiment:
    model: str
    framing: Framing
    grid: tuple[int, int]
    altered: Image.Image
    before: tuple[Prediction, ...]
    after: tuple[Prediction, ...]
    first_after: float  # the probability, afterwards, of the class that led before
    tokens: int
    dropped: tuple[int, ...]
    shuffled: bool
    positions: bool


def _vit(model: ImageModel) -> tuple[TimmClassifier, TokenLayout]:
    if not isinstance(model, TimmClassifier) or model.layout is None:
        raise InputError(f"{model.name} is not a plain ViT, so it has no one sequence of patches.")
    return model, model.layout


def anatomy(model: ImageModel, image: Image.Image) -> Iterator[Anatomy]:
    model, layout = _vit(model)
    traced, filters = trace(model, model.view(image)), patches.main_filters(model)
    similarity = patches.position_similarity(model)
    yield Anatomy(
        model=model.name,
        framing=model.preprocess.framing(image),
        layout=layout,
        has_cls=model.has_cls,
        width=traced.tokens[0].shape[-1],
        depth=len(traced.tokens),
        heads=traced.attention[0].shape[1],
        classes=len(model.labels),
        top=top_predictions(model, traced.logits),
        position_similarity=None if similarity is None else similarity.cpu(),
        filters=() if filters is None else tuple(map(to_image, filters)),
    )


def experiment(
    model: ImageModel, image: Image.Image, dropped: Sequence[int], *, shuffle: bool, positions: bool
) -> Iterator[Experiment]:
    """`dropped` counts patches in the photo's own order, wherever a shuffle then puts them."""
    model, layout = _vit(model)
    pixels, order = model.view(image), torch.arange(layout.patches)
    before = after = patches.altered_logits(model, pixels)
    if shuffle:
        order = torch.randperm(layout.patches, generator=torch.Generator().manual_seed(0))
        pixels = patches.shuffle_patches(pixels, layout.grid, order)
    gone = torch.isin(order, torch.tensor(dropped, dtype=torch.long))
    if dropped or shuffle or not positions:
        places = gone.nonzero()[:, 0].tolist()
        after = patches.altered_logits(model, pixels, dropped=places, positions=positions)
    yield Experiment(
        model=model.name,
        framing=model.preprocess.framing(image),
        grid=layout.grid,
        altered=to_image(keep_cells(pixels.cpu(), (~gone).float().view(1, *layout.grid))[0]),
        before=top_predictions(model, before),
        after=top_predictions(model, after),
        first_after=model.probabilities(after)[0, before.argmax()].item(),
        tokens=layout.tokens - int(gone.sum()),
        dropped=tuple(dropped),
        shuffled=shuffle,
        positions=positions,
    )
