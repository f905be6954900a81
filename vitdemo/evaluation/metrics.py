"""Scores of a classifier, with their uncertainty."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitdemo.attacks.outcome import Outcome

Z_95 = 1.959964


def interval(right: int, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share. It stays sensible at 0 of n and n of n."""
    centre, total = right + Z_95**2 / 2, count + Z_95**2
    spread = Z_95 * math.sqrt(right * (count - right) / count + Z_95**2 / 4)
    low, high = (centre - spread) / total, (centre + spread) / total
    return (low if right else 0.0), (high if right < count else 1.0)


@dataclass(frozen=True)
class Share:
    count: int
    accuracy: float
    low: float
    high: float

    @classmethod
    def of(cls, right: Sequence[bool]) -> "Share":
        return cls(len(right), sum(right) / len(right), *interval(sum(right), len(right)))


@dataclass(frozen=True)
class Bin(Share):
    confidence: float


@dataclass(frozen=True)
class Calibration:
    error: float  # the expected calibration error, over ten bins of equal width
    confidence: float
    bins: list[Bin]


def calibration(confidences: Sequence[float], right: Sequence[bool]) -> Calibration:
    sure, hits = np.array(confidences), np.array(right)
    places = (10 * sure).astype(int).clip(max=9)
    members = (places == place for place in np.unique(places))
    bins = [
        Bin(**vars(Share.of(hits[m].tolist())), confidence=sure[m].mean().item()) for m in members
    ]
    error = sum(each.count * abs(each.accuracy - each.confidence) for each in bins) / len(hits)
    return Calibration(error, sure.mean().item(), bins)


@dataclass(frozen=True)
class CurvePoint:
    epsilon: float
    accuracy: float  # counts unsettled images as right, so it can only fall as they settle
    low: float
    high: float
    right: int
    unsettled: int


def robustness_curve(outcomes: Sequence[Outcome], epsilons: Sequence[float]) -> list[CurvePoint]:
    points, count = [], len(outcomes)
    for rung, epsilon in enumerate(epsilons):
        right = sum(outcome.predictions[rung] == outcome.target for outcome in outcomes)
        unsettled = sum(outcome.predictions[rung] is None for outcome in outcomes)
        low, high = interval(right, count)[0], interval(right + unsettled, count)[1]
        points.append(CurvePoint(epsilon, (right + unsettled) / count, low, high, right, unsettled))
    return points


@dataclass(frozen=True)
class ClassScores:
    index: int
    label: str
    count: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Scores:
    count: int
    accuracy: float
    low: float
    high: float
    loss: float
    macro_f1: float  # over the classes that have images
    per_class: list[ClassScores]  # every class that is present or predicted
    confusion: list[list[int]]  # [true][predicted], in the order of `per_class`


def score(
    targets: Sequence[int], predicted: Sequence[int], losses: Sequence[float], labels: Sequence[str]
) -> Scores:
    classes, places = np.unique([*targets, *predicted], return_inverse=True)
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, tuple(places.reshape(2, -1)), 1)
    hits, present, claimed = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    f1 = 2 * hits / (present + claimed)
    columns = (classes, present, hits / claimed.clip(1), hits / present.clip(1), f1)
    right, count = int(hits.sum()), len(targets)
    return Scores(
        count,
        right / count,
        *interval(right, count),
        loss=math.fsum(losses) / count,
        macro_f1=float(f1[present > 0].mean()),
        per_class=[
            ClassScores(index, labels[index], *rest)
            for index, *rest in zip(*(column.tolist() for column in columns), strict=True)
        ],
        confusion=confusion.tolist(),
    )
