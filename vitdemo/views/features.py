"""The patches' features at each layer: as colours, and as likeness to one patch in two photos."""

from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from PIL import Image
from torch import Tensor

from vitdemo.explanations.features import likeness, patch_features, principal_colours
from vitdemo.explanations.heads import telling_query
from vitdemo.explanations.sinks import Sinks, find_sinks
from vitdemo.explanations.trace import Trace, trace
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Framing
from vitdemo.views.heads import NO_CHOICE, HeadsChoice, subject_of


@dataclass(frozen=True)
class Likeness:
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
    here: Likeness
    there: Likeness

    @classmethod
    def of(
        cls,
        model: ImageModel,
        photo: Image.Image,
        second: Image.Image,
        choice: HeadsChoice = NO_CHOICE,
    ) -> Self:
        traced, subject = trace(model, model.view(photo)), subject_of(model, photo)
        chosen = choice.query_in(traced, subject)
        patch = telling_query(traced) if chosen is None else chosen
        features = patch_features(traced)
        colours, explained = principal_colours(features, ~find_sinks(traced).cpu())

        def likeness_in(image: Image.Image, its: Trace) -> Likeness:
            maps = its.on_grid(likeness(features, patch, patch_features(its)))
            return Likeness(model.preprocess.framing(image), Sinks.of(its), maps)

        return cls(
            model=model.name,
            subject=subject,
            width=features.shape[-1],
            colours=colours,
            explained=explained,
            patch=patch,
            here=likeness_in(photo, traced),
            there=likeness_in(second, trace(model, model.view(second))),
        )
