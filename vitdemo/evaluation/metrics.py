"""Scores of a classifier, with their uncertainty.

scikit-learn takes a second to import, so it waits until a score is asked for.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from vitdemo.notices import About, Notice

Z = NormalDist().inv_cdf(0.975)


def interval(right: int, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share. It stays sensible at 0 of n and n of n.

    SciPy has it too, but importing that takes half as long as a small attack.
    """
    centre = (right + Z**2 / 2) / (count + Z**2)
    half_width = Z * math.sqrt(right * (count - right) / count + Z**2 / 4) / (count + Z**2)
    low = centre - half_width if right > 0 else 0.0
    high = centre + half_width if right < count else 1.0
    return low, high


def chance_warnings(accuracy: float, count: int, classes: int) -> list[Notice]:
    if count >= 20 and accuracy < min(1.5 / classes + 0.02, 1 / classes + 0.1):
        question = f"An accuracy of {accuracy:.1%} is near chance. Do the classes suit this model?"
        return [Notice(About.DOUBT, question)]
    return []


@dataclass(frozen=True)
class Share:
    count: int
    accuracy: float
    low: float
    high: float

    @classmethod
    def of(cls, right: Sequence[bool]) -> "Share":
        return cls(len(right), sum(right) / len(right), *interval(sum(right), len(right)))

    def __str__(self) -> str:
        return f"{self.accuracy:.1%} of {self.count:,} ({self.low:.1%} to {self.high:.1%})"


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
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    classes = np.unique([*targets, *predicted])
    with warnings.catch_warnings(action="ignore"):  # that a small set has few images to a class
        confusion = confusion_matrix(targets, predicted, labels=classes)
        precision, recall, f1, present = precision_recall_fscore_support(
            targets, predicted, labels=classes, zero_division=0
        )
    columns = (classes, present.astype(int), precision, recall, f1)
    right, count = int(confusion.trace()), len(targets)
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
