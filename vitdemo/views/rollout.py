"""A ViT's attention on one photo, by depth and by head."""

from collections.abc import Iterator
from dataclasses import dataclass

from PIL import Image
from torch import Tensor

from vitdemo.explanations.heads import attention_distance, logit_lens, query_maps
from vitdemo.explanations.rollout import Fusion, rollout_maps
from vitdemo.explanations.trace import trace
from vitdemo.models.base import ImageModel, TokenLayout
from vitdemo.models.predictions import Prediction, top_predictions
from vitdemo.models.preprocess import Framing


@dataclass(frozen=True)
class Rollout:
    model: str
    framing: Framing
    layout: TokenLayout
    rollout: Tensor  # (layers, rows, columns)
    lens: tuple[tuple[Prediction, ...], ...]  # the prediction after each layer


@dataclass(frozen=True)
class Heads:
    model: str
    framing: Framing
    layout: TokenLayout
    query: int | None
    maps: Tensor  # (layers, heads, rows, columns)
    distance: Tensor  # (layers, heads), in pixels


def depths(
    model: ImageModel, image: Image.Image, fusion: Fusion, discard: float
) -> Iterator[Rollout]:
    traced = trace(model, model.view(image))
    maps = rollout_maps(traced, fusion=fusion, discard=discard).cpu()
    lens = tuple(top_predictions(model, logits[None]) for logits in logit_lens(model, traced))
    yield Rollout(model.name, model.preprocess.framing(image), traced.layout, maps, lens)


def heads(model: ImageModel, image: Image.Image, query: int | None) -> Iterator[Heads]:
    traced = trace(model, model.view(image))
    if query not in range(traced.layout.patches):
        query = None
    maps, distance = query_maps(traced, query), attention_distance(traced, model.preprocess.size)
    yield Heads(
        model.name,
        model.preprocess.framing(image),
        traced.layout,
        query,
        maps.cpu(),
        distance.cpu(),
    )
