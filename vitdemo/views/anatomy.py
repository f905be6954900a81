"""A photo's way through a ViT."""

from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from PIL import Image
from torch import Tensor

from vitdemo.data.images import to_image
from vitdemo.explanations.patches import Embedding
from vitdemo.explanations.traced_photo import TracedPhoto
from vitdemo.models.base import TokenLayout
from vitdemo.models.predictions import Prediction
from vitdemo.models.preprocess import Framing


@dataclass(frozen=True)
class Anatomy:
    model: str
    framing: Framing
    layout: TokenLayout
    has_cls: bool
    channels: int
    width: int
    depth: int
    heads: int
    classes: int
    top: tuple[Prediction, ...]
    unfamiliar: bool
    position_similarity: Float[Tensor, "patches patches"] | None
    filters: tuple[Image.Image, ...]

    @classmethod
    def of(cls, photo: TracedPhoto, embedding: Embedding) -> Self:
        traced, filters = photo.trace, embedding.filters
        return cls(
            model=photo.model,
            framing=photo.framing,
            layout=traced.layout,
            has_cls=embedding.has_cls,
            channels=photo.pixels.shape[1],
            width=traced.tokens[0].shape[-1],
            depth=len(traced.tokens),
            heads=traced.attention[0].shape[1],
            classes=traced.logits.shape[1] if photo.top else 0,
            top=photo.top,
            unfamiliar=photo.unfamiliar,
            position_similarity=embedding.position_similarity,
            filters=() if filters is None else tuple(map(to_image, filters)),
        )
