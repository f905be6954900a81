"""Attention rollout through any range of layers, beside what the model would predict there."""

from dataclasses import dataclass
from itertools import product
from typing import Self

from jaxtyping import Float
from torch import Tensor

from vitdemo.explanations.focused_rollout import DISCARD, first_layer, ranged_rollouts
from vitdemo.explanations.rollout import Fusion
from vitdemo.explanations.sinks import Sinks, find_sinks
from vitdemo.explanations.traced_photo import TracedPhoto
from vitdemo.models.base import TokenLayout
from vitdemo.models.predictions import Prediction
from vitdemo.models.preprocess import Framing


@dataclass(frozen=True)
class RolloutForm:
    without_sinks: bool
    strong_links: bool
    # [first][n] runs through the layers from `first` to `first + n`.
    maps: tuple[Float[Tensor, "lasts rows columns"], ...]


@dataclass(frozen=True)
class Rollout:
    model: str
    framing: Framing
    layout: TokenLayout
    sinks: Sinks
    discard: float  # the share of each token's links that does not count as strong
    first: int  # the layer at which the focused form starts
    forms: tuple[RolloutForm, ...]
    lens: tuple[tuple[Prediction, ...], ...]  # the prediction after each layer
    unfamiliar: bool

    @classmethod
    def of(
        cls,
        photo: TracedPhoto,
        lens: tuple[tuple[Prediction, ...], ...],
        *,
        fusion: Fusion = "mean",
        discard: float = DISCARD,
    ) -> Self:
        traced = photo.trace
        sinks = find_sinks(traced)

        def form(without_sinks: bool, strong_links: bool) -> RolloutForm:
            maps = ranged_rollouts(
                traced, fusion=fusion, discard=discard * strong_links, without=sinks & without_sinks
            )
            return RolloutForm(without_sinks, strong_links, tuple(maps))

        return cls(
            model=photo.model,
            framing=photo.framing,
            layout=traced.layout,
            sinks=Sinks.of(traced),
            discard=discard,
            first=first_layer(len(traced.attention)),
            forms=tuple(form(*each) for each in product((False, True), repeat=2)),
            lens=lens,
            unfamiliar=photo.unfamiliar,
        )
