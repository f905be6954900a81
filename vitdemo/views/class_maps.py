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
    predicted: bool  # whether that is the class that the model ranks first
    maps: tuple[Map, ...]
    sinks: tuple[int, ...]
    unfamiliar: bool

    @classmethod
    def of(cls, explanation: Explanation) -> Self:
        return cls(
            model=explanation.model,
            framing=explanation.framing,
            label=explanation.label,
            predicted=any(first.index == explanation.target for first in explanation.top[:1]),
            maps=explanation.maps,
            sinks=explanation.sinks,
            unfamiliar=explanation.unfamiliar,
        )
