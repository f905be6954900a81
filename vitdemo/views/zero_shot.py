"""A zero-shot model's score for each label, and a map for each of the leading ones."""

from dataclasses import dataclass
from typing import Self

from vitdemo.explanations.photo import Explanation, Map
from vitdemo.models.predictions import Prediction
from vitdemo.models.preprocess import Framing


@dataclass(frozen=True)
class ZeroShot:
    model: str
    framing: Framing
    top: tuple[Prediction, ...]
    maps: tuple[Map, ...]
    independent: bool  # whether each label has its own sigmoid, instead of a share of one softmax

    @classmethod
    def of(cls, result: Explanation, *, independent: bool) -> Self:
        return cls(result.model, result.framing, result.top, result.maps, independent)
