"""Maps for one photo, and their faithfulness over a set."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

import torch
from PIL import Image
from torch import Tensor

from vitdemo.api.models import ModelRef, image_model
from vitdemo.data.labelled import LabelledSet
from vitdemo.explanations.class_maps import legrad
from vitdemo.explanations.faithfulness import Curves, Judge
from vitdemo.explanations.methods import METHODS, check_methods, cost, default_method, explain
from vitdemo.explanations.trace import trace
from vitdemo.models.classes import Reader, for_classes
from vitdemo.models.labels import class_index
from vitdemo.models.predictions import Guess, Seen, seen_by, top_guesses
from vitdemo.progress import finish

MAPPED_LABELS = 6


@dataclass(frozen=True)
class Verdict:
    curves: Curves
    deletion_auc: float
    insertion_auc: float
    wins: tuple[bool, bool]  # over the random map, at deletion and at insertion

    @classmethod
    def of(cls, curves: Curves, chance: Curves) -> "Verdict":
        return cls(curves, curves.deletion_auc, curves.insertion_auc, curves.wins_over(chance))


@dataclass(frozen=True)
class Map:
    title: str
    expected_seconds: float = 0.0
    values: Tensor | None = None
    done: float = 0.0
    completeness_error: float | None = None
    verdict: Verdict | None = None
    chance: Verdict | None = None


@dataclass(frozen=True)
class Explanation:
    model: str
    seen: Seen
    top: tuple[Guess, ...]
    target: int | None  # None for a backbone, and for a map per label
    label: str | None
    maps: tuple[Map, ...]

    def updated(self, place: int, changed: Map) -> "Explanation":
        return replace(self, maps=(*self.maps[:place], changed, *self.maps[place + 1 :]))


def explain_photo(
    ref: ModelRef,
    image: Image.Image,
    methods: Sequence[str] = (),
    *,
    target: str | None = None,
    judged: bool = False,
    seed: int = 0,
) -> Iterator[Explanation]:
    """The costs first, then each map as it forms, then, if `judged`, each map's faithfulness."""
    model = image_model(ref)
    methods = methods or [default_method(model)]
    check_methods(model, methods)
    pixels, started = model.view(image), time.perf_counter()
    with torch.no_grad():
        top = top_guesses(model, model(pixels))
    one_pass = time.perf_counter() - started
    index = class_index(model, target) if target else top[0].index if top else None
    maps = tuple(Map(METHODS[name].title, one_pass * cost(model, name)) for name in methods)
    label = None if index is None else model.labels[index]
    result = Explanation(model.name, seen_by(model, image), top, index, label, maps)
    yield result

    for place, name in enumerate(methods):
        for saliency in explain(model, pixels, name, index or 0, seed=seed):
            result = result.updated(place, replace(result.maps[place], **vars(saliency)))
            yield result
    if judged and index is not None:
        yield from _judged(result, range(len(maps)), Judge(model, pixels, index, seed=seed))


def _judged(result: Explanation, places: Sequence[int], judge: Judge) -> Iterator[Explanation]:
    chance = judge.curves(judge.random_map)
    for place in places:
        drawn = result.maps[place]
        assert drawn.values is not None
        verdicts = (Verdict.of(curves, chance) for curves in (judge.curves(drawn.values), chance))
        result = result.updated(
            place, replace(drawn, verdict=next(verdicts), chance=next(verdicts))
        )
        yield result


def explain_labels(ref: ModelRef, image: Image.Image) -> Iterator[Explanation]:
    """Every label's score, a LeGrad map for each leading label, then the winner's faithfulness."""
    model = image_model(ref)
    pixels = model.view(image)
    seen = trace(model, pixels, gradients=True)
    top = top_guesses(model, seen.logits.detach(), len(model.labels))
    maps = tuple(Map(guess.label) for guess in top[:MAPPED_LABELS])
    result = Explanation(model.name, seen_by(model, image), top, None, None, maps)
    yield result
    for place, guess in enumerate(top[:MAPPED_LABELS]):
        values = legrad(model, seen, guess.index).cpu()
        result = result.updated(place, Map(guess.label, values=values, done=1.0))
        yield result
    yield from _judged(result, [0], Judge(model, pixels, top[0].index))


@dataclass(frozen=True)
class MethodScores:
    deletion_auc: float
    insertion_auc: float
    seconds: float  # per map; the median, since the first pays for imports


@dataclass(frozen=True)
class Faithfulness:
    count: int
    skipped: tuple[str, ...]
    methods: dict[str, MethodScores]


def faithfulness(
    ref: ModelRef, data: LabelledSet, methods: Sequence[str], *, seed: int = 0
) -> Iterator[Faithfulness]:
    """Running means over the photos, for the class that the model predicts in each."""
    model = image_model(for_classes(ref, data))
    model.require_labels()
    check_methods(model, methods)
    reader = Reader(data)
    rows: dict[str, list[tuple[float, float, float]]] = {name: [] for name in (*methods, "random")}
    for number, (_, image) in enumerate(reader):
        pixels = model.view(image)
        with torch.no_grad():
            target = int(model(pixels).argmax())
        judge = Judge(model, pixels, target, seed=seed + number)
        for name, scores in rows.items():
            started, values = time.perf_counter(), judge.random_map
            if name != "random":
                values = finish(explain(model, pixels, name, target, seed=seed)).values
            seconds = time.perf_counter() - started
            curves = judge.curves(values)
            scores.append((curves.deletion_auc, curves.insertion_auc, seconds))
        means = {name: _summary(*zip(*scores, strict=True)) for name, scores in rows.items()}
        yield Faithfulness(number + 1, reader.skipped, means)
    yield Faithfulness(number + 1, reader.skipped, means)


def _summary(
    deletion: Sequence[float], insertion: Sequence[float], seconds: Sequence[float]
) -> MethodScores:
    return MethodScores(fmean(deletion), fmean(insertion), median(seconds))
