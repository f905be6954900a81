"""The methods' deletion and insertion scores over a set."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

import torch

from vitdemo.data.labelled import LabelledSet
from vitdemo.data.reader import Reader
from vitdemo.explanations.faithfulness import FaithfulnessTest
from vitdemo.explanations.methods import check_methods, explain
from vitdemo.models.base import ImageModel
from vitdemo.models.classes import for_classes
from vitdemo.progress import finish


@dataclass(frozen=True)
class MethodScores:
    deletion_auc: float
    insertion_auc: float
    seconds: float  # per map; the median, since the first pays for imports


@dataclass(frozen=True)
class RunningScores:
    count: int
    skipped: tuple[str, ...]
    methods: dict[str, MethodScores]


def score_methods(
    model: ImageModel, data: LabelledSet, methods: Sequence[str], *, seed: int = 0
) -> Iterator[RunningScores]:
    """Running means over the photos, for the class that the model predicts in each."""
    model = for_classes(model, data)
    model.require_labels()
    check_methods(model, methods)
    reader = Reader(data)
    rows: dict[str, list[tuple[float, float, float]]] = {name: [] for name in (*methods, "random")}
    for number, (_, image) in enumerate(reader):
        pixels = model.view(image)
        with torch.no_grad():
            target = int(model(pixels).argmax())
        test = FaithfulnessTest(model, pixels, target, seed=seed + number)
        for name, scores in rows.items():
            started = time.perf_counter()
            if name == "random":
                values = test.random_map
            else:
                values = finish(explain(model, pixels, name, target, seed=seed)).values
            seconds = time.perf_counter() - started
            curves = test.curves(values)
            scores.append((curves.deletion_auc, curves.insertion_auc, seconds))
        means = {name: _summary(*zip(*scores, strict=True)) for name, scores in rows.items()}
        yield RunningScores(number + 1, reader.skipped, means)
    yield RunningScores(number + 1, reader.skipped, means)


def _summary(
    deletion: Sequence[float], insertion: Sequence[float], seconds: Sequence[float]
) -> MethodScores:
    return MethodScores(fmean(deletion), fmean(insertion), median(seconds))
