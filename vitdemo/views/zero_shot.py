"""A zero-shot model's score for each label, and where in the photo it finds the leading ones."""

from dataclasses import dataclass
from typing import Self

from vitdemo.explanations.photo import Explanation, Map
from vitdemo.models.predictions import Prediction
from vitdemo.models.preprocess import Framing
from vitdemo.models.zero_shot import ZeroShot as Model


@dataclass(frozen=True)
class Writing:
    """A word that was written on the photo, and the scores without it."""

    word: str
    before: tuple[Prediction, ...]


@dataclass(frozen=True)
class ZeroShot:
    model: str
    framing: Framing
    top: tuple[Prediction, ...]
    maps: tuple[Map, ...]
    independent: bool  # whether each label has its own sigmoid, instead of a share of one softmax
    read_out: bool  # whether the maps share one scale, from 0 to 1
    writing: Writing | None

    @classmethod
    def of(cls, model: Model, result: Explanation, writing: Writing | None = None) -> Self:
        return cls(
            model=model.name,
            framing=result.framing,
            top=result.top,
            maps=result.maps,
            independent=model.independent_scores,
            read_out=model.reads_patches,
            writing=writing,
        )
