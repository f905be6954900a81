"""The stops of the epsilon slider, which the attack's views share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from vitdemo.attacks.norms import NORMS


@dataclass(frozen=True)
class Stops:
    epsilons: tuple[float, ...]
    norm: str
    suffix: str
    unit_name: str

    @classmethod
    def of(cls, epsilons: Sequence[float], norm: str) -> Self:
        return cls(tuple(epsilons), norm, NORMS[norm].suffix, NORMS[norm].unit_name)
