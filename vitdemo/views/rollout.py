"""A ViT's attention on one photo, by depth and by head."""

from collections.abc import Iterator
from dataclasses import dataclass

from PIL import Image
from torch import Tensor

from vitdemo.api.models import ModelRef, image_model
from vitdemo.explanations.heads import attention_distance, logit_lens, query_maps
from vitdemo.explanations.rollout import Fusion, rollout_maps
from vitdemo.explanations.trace import trace
from vitdemo.models.base import TokenLayout
from vitdemo.models.predictions import Guess, Seen, seen_by, top_guesses


@dataclass(frozen=True)
class Depths:
    model: str
    seen: Seen
    layout: TokenLayout
    rollout: Tensor  # (layers, rows, columns)
    lens: tuple[tuple[Guess, ...], ...]  # the prediction after each layer


@dataclass(frozen=True)
class Heads:
    model: str
    seen: Seen
    layout: TokenLayout
    query: int | None
    maps: Tensor  # (layers, heads, rows, columns)
    distance: Tensor  # (layers, heads), in pixels


def depths(ref: ModelRef, image: Image.Image, fusion: Fusion, discard: float) -> Iterator[Depths]:
    model = image_model(ref)
    seen = trace(model, model.view(image))
    maps = rollout_maps(seen, fusion=fusion, discard=discard).cpu()
    lens = tuple(top_guesses(model, logits[None]) for logits in logit_lens(model, seen))
    yield Depths(model.name, seen_by(model, image), seen.layout, maps, lens)


def heads(ref: ModelRef, image: Image.Image, query: int | None) -> Iterator[Heads]:
    model = image_model(ref)
    seen = trace(model, model.view(image))
    if query not in range(seen.layout.patches):
        query = None
    maps, distance = query_maps(seen, query), attention_distance(seen, model.preprocess.size)
    yield Heads(model.name, seen_by(model, image), seen.layout, query, maps.cpu(), distance.cpu())
