"""Where one query looks, in each head of each layer."""

from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from torch import Tensor

from vitdemo.explanations.heads import attention_distance, opening_head, opening_query, query_maps
from vitdemo.explanations.sinks import Sinks
from vitdemo.explanations.traced_photo import TracedPhoto
from vitdemo.models.base import TokenLayout
from vitdemo.models.preprocess import Framing


@dataclass(frozen=True)
class HeadsChoice:
    subject: str = ""
    query: int | None = None  # a patch, or None for what the model's head reads

    def query_in(self, photo: TracedPhoto) -> int | None:
        """A query that was chosen on another photo or model does not carry over."""
        exists = self.query is None or self.query in range(photo.trace.layout.patches)
        if exists and self.subject == photo.subject:
            return self.query
        return opening_query(photo.trace)


NO_CHOICE = HeadsChoice()


@dataclass(frozen=True)
class Heads:
    model: str
    subject: str
    framing: Framing
    layout: TokenLayout
    sinks: Sinks
    query: int | None
    opening: tuple[int, int]  # the layer and head to show first
    maps: Float[Tensor, "layers heads rows columns"]
    distance: Float[Tensor, "layers heads"]  # in pixels

    @classmethod
    def of(cls, photo: TracedPhoto, choice: HeadsChoice = NO_CHOICE) -> Self:
        traced, query = photo.trace, choice.query_in(photo)
        *_, height, width = photo.pixels.shape
        return cls(
            model=photo.model,
            subject=photo.subject,
            framing=photo.framing,
            layout=traced.layout,
            sinks=Sinks.of(traced),
            query=query,
            opening=opening_head(traced, query),
            maps=query_maps(traced, query),
            distance=attention_distance(traced, (height, width)),
        )
