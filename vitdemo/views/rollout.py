"""Attention rollout after each layer, beside what the model would predict if it ended there."""

from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from PIL import Image
from torch import Tensor

from vitdemo.explanations.heads import logit_lens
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
    maps: Float[Tensor, "layers rows columns"]
    lens: tuple[tuple[Prediction, ...], ...]  # the prediction after each layer

    @classmethod
    def of(
        cls, model: ImageModel, photo: Image.Image, *, fusion: Fusion = "mean", discard: float = 0
    ) -> Self:
        traced = trace(model, model.view(photo))
        maps = rollout_maps(traced, fusion=fusion, discard=discard)
        lens = tuple(top_predictions(model, logits[None]) for logits in logit_lens(model, traced))
        return cls(model.name, model.preprocess.framing(photo), traced.layout, maps, lens)
