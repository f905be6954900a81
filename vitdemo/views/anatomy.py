"""A photo's way through a ViT."""

from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from PIL import Image
from torch import Tensor

from vitdemo.data.images import to_image
from vitdemo.errors import InputError
from vitdemo.explanations import patches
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
    channels: int
    width: int
    depth: int
    heads: int
    classes: int
    top: tuple[Prediction, ...]
    position_similarity: Float[Tensor, "patches patches"] | None
    filters: tuple[Image.Image, ...]

    @classmethod
    def of(cls, model: ImageModel, photo: Image.Image) -> Self:
        vit, layout = plain_vit(model)
        traced, filters = trace(vit, vit.view(photo)), patches.main_filters(vit)
        return cls(
            model=vit.name,
            framing=vit.preprocess.framing(photo),
            layout=layout,
            has_cls=vit.has_cls,
            channels=vit.preprocess.channels,
            width=traced.tokens[0].shape[-1],
            depth=len(traced.tokens),
            heads=traced.attention[0].shape[1],
            classes=len(vit.labels),
            top=top_predictions(vit, traced.logits),
            position_similarity=patches.position_similarity(vit),
            filters=() if filters is None else tuple(map(to_image, filters)),
        )


def plain_vit(model: ImageModel) -> tuple[TimmClassifier, TokenLayout]:
    if not isinstance(model, TimmClassifier) or model.layout is None:
        raise InputError(f"{model.name} is not a plain ViT, so it has no one sequence of patches.")
    return model, model.layout
