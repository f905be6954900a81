"""Two classifiers on one set: which is better, where, and how robust each is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from PIL import Image

from vitdemo.attacks.epsilons import EPSILONS
from vitdemo.evaluation.comparison import ClassChange, Differing, Evidence, Paired, verdict
from vitdemo.evaluation.robustness import CurvePoint
from vitdemo.evaluation.runs import History
from vitdemo.views.epsilon import Stops

SHOWN_CLASSES = 10


@dataclass(frozen=True)
class Pictured:
    image: Differing
    pictures: tuple[Image.Image, ...]  # the photo, and each model's map


@dataclass(frozen=True)
class Comparison:
    models: tuple[str, str]
    verdict: str
    classes: tuple[ClassChange, ...]  # all of them together, then those that changed most
    pictured: tuple[Pictured, ...]
    stops: Stops
    curves: tuple[list[CurvePoint] | None, ...]
    attacked: int
    histories: tuple[History, ...]
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, found: Paired, evidence: Evidence, warnings: Sequence[str]) -> Self:
        by_file = {each.file: each for each in found.differing}
        return cls(
            models=found.models,
            verdict=verdict(found),
            classes=(
                ClassChange("All", found.count, found.accuracy),
                *found.per_class[:SHOWN_CLASSES],
            ),
            pictured=tuple(
                Pictured(by_file[file], each) for file, each in evidence.pictures.items()
            ),
            stops=Stops.of(EPSILONS, "linf"),
            curves=evidence.curves,
            attacked=evidence.attacked,
            histories=found.histories,
            warnings=tuple(dict.fromkeys((*warnings, *evidence.notices))),
        )
