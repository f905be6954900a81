"""Two classifiers on one photo."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self, TypeVar

from vitdemo.explanations.photo import Explanation, Map
from vitdemo.models.predictions import Prediction
from vitdemo.models.preprocess import Framing
from vitdemo.models.profile import Profile


@dataclass(frozen=True)
class HeldOutScores:
    accuracy: float
    low: float
    high: float
    macro_f1: float
    loss: float


@dataclass(frozen=True)
class Epoch:
    epoch: float
    train_loss: float
    val_loss: float
    val_accuracy: float


Record = TypeVar("Record", HeldOutScores, Epoch)


def _picked(record: type[Record], numbers: Mapping[str, float]) -> Record:
    return record(*(numbers[field.name] for field in fields(record)))


@dataclass(frozen=True)
class Side:
    model: str
    framing: Framing
    top: tuple[Prediction, ...]
    unfamiliar: bool
    map: Map
    sinks: tuple[int, ...]
    parameters: int
    size: tuple[int, int]
    classes: int
    base: str | None
    scores: HeldOutScores | None
    history: tuple[Epoch, ...]

    @classmethod
    def of(cls, explanation: Explanation, profile: Profile) -> Self:
        return cls(
            model=explanation.model,
            framing=explanation.framing,
            top=explanation.top,
            unfamiliar=explanation.unfamiliar,
            map=explanation.maps[0],
            sinks=explanation.sinks,
            parameters=profile.parameters,
            size=profile.size,
            classes=profile.classes,
            base=profile.base,
            scores=_picked(HeldOutScores, profile.scores) if profile.scores else None,
            history=tuple(_picked(Epoch, row) for row in profile.history),
        )


@dataclass(frozen=True)
class Compare:
    sides: tuple[Side, ...]  # the second comes once the first is finished
