"""Where one query looks, in each head of each layer."""

from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from PIL import Image
from torch import Tensor

from vitdemo.explanations.heads import attention_distance, query_maps
from vitdemo.explanations.trace import trace
from vitdemo.models.base import ImageModel, TokenLayout
from vitdemo.models.preprocess import Framing


@dataclass(frozen=True)
class HeadsChoice:
    query: int | None = None  # a patch, or None for what the model's head reads


@dataclass(frozen=True)
class Heads:
    model: str
    framing: Framing
    layout: TokenLayout
    query: int | None
    maps: Float[Tensor, "layers heads rows columns"]
    distance: Float[Tensor, "layers heads"]  # in pixels

    @classmethod
    def of(cls, model: ImageModel, photo: Image.Image, query: int | None = None) -> Self:
        traced = trace(model, model.view(photo))
        if query not in range(traced.layout.patches):  # it was chosen on another model's grid
            query = None
        return cls(
            model=model.name,
            framing=model.preprocess.framing(photo),
            layout=traced.layout,
            query=query,
            maps=query_maps(traced, query),
            distance=attention_distance(traced, model.preprocess.size),
        )
