"""Several methods' maps for one class."""

from dataclasses import dataclass
from typing import Self

from vitdemo.explanations.photo import Explanation, Map
from vitdemo.models.preprocess import Framing


@dataclass(frozen=True)
class ClassMaps:
    model: str
    framing: Framing
    label: str | None  # None for a backbone
    maps: tuple[Map, ...]

    @classmethod
    def of(cls, explanation: Explanation) -> Self:
        return cls(explanation.model, explanation.framing, explanation.label, explanation.maps)
