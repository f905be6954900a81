"""The patches' features at each layer: as colours, and as similarity to one patch in two photos."""

from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from torch import Tensor

from vitdemo.explanations.features import patch_features, principal_colours, similarity
from vitdemo.explanations.heads import opening_query
from vitdemo.explanations.sinks import Sinks, find_sinks
from vitdemo.explanations.traced_photo import TracedPhoto
from vitdemo.models.preprocess import Framing
from vitdemo.views.heads import NO_CHOICE, HeadsChoice


@dataclass(frozen=True)
class Similarity:
    framing: Framing
    sinks: Sinks
    maps: Float[Tensor, "layers rows columns"]


@dataclass(frozen=True)
class Features:
    model: str
    subject: str
    width: int
    colours: Float[Tensor, "layers patches rgb"]
    explained: Float[Tensor, " layers"]  # the colours' share of the variance
    patch: int
    here: Similarity
    there: Similarity

    @classmethod
    def of(cls, photo: TracedPhoto, second: TracedPhoto, choice: HeadsChoice = NO_CHOICE) -> Self:
        chosen = choice.query_in(photo)
        patch = opening_query(photo.trace) if chosen is None else chosen
        features = patch_features(photo.trace)
        colours, explained = principal_colours(features, ~find_sinks(photo.trace).cpu())

        def similarity_in(other: TracedPhoto) -> Similarity:
            cosines = similarity(features, patch, patch_features(other.trace))
            return Similarity(other.framing, Sinks.of(other.trace), other.trace.on_grid(cosines))

        return cls(
            model=photo.model,
            subject=photo.subject,
            width=features.shape[-1],
            colours=colours,
            explained=explained,
            patch=patch,
            here=similarity_in(photo),
            there=similarity_in(second),
        )
