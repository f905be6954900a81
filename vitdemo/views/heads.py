"""Where one query looks, in each head of each layer."""

from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from PIL import Image
from torch import Tensor

from vitdemo.data.images import digest_of
from vitdemo.explanations.heads import attention_distance, query_maps, telling_head, telling_query
from vitdemo.explanations.sinks import Sinks
from vitdemo.explanations.trace import Trace, trace
from vitdemo.models.base import ImageModel, TokenLayout
from vitdemo.models.preprocess import Framing


def subject_of(model: ImageModel, photo: Image.Image) -> str:
    """A choice names its subject, since a patch means nothing on another photo or grid."""
    return f"{model.name} {digest_of(photo)}"


@dataclass(frozen=True)
class HeadsChoice:
    subject: str = ""
    query: int | None = None  # a patch, or None for what the model's head reads

    def query_in(self, traced: Trace, subject: str) -> int | None:
        stands = self.subject == subject and self.query in (None, *range(traced.layout.patches))
        return self.query if stands else telling_query(traced)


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
    def of(cls, model: ImageModel, photo: Image.Image, choice: HeadsChoice = NO_CHOICE) -> Self:
        traced, subject = trace(model, model.view(photo)), subject_of(model, photo)
        query = choice.query_in(traced, subject)
        return cls(
            model=model.name,
            subject=subject,
            framing=model.preprocess.framing(photo),
            layout=traced.layout,
            sinks=Sinks.of(traced),
            query=query,
            opening=telling_head(traced, telling_query(traced) if query is None else query),
            maps=query_maps(traced, query),
            distance=attention_distance(traced, model.preprocess.size),
        )
