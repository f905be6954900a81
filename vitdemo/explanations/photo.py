"""The maps of one photo, each with its test against a random map."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from vitdemo.data.images import Picture
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.faithfulness import Curves, FaithfulnessTest
from vitdemo.explanations.methods import check_methods, cost, default_method, explain
from vitdemo.explanations.read_out import label_maps
from vitdemo.models.base import ImageModel
from vitdemo.models.labels import class_index
from vitdemo.models.predictions import Prediction, top_predictions
from vitdemo.models.preprocess import Framing
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.progress import finish

MAPPED_LABELS = 10


@dataclass(frozen=True)
class MapScores:
    curves: Curves
    deletion_auc: float
    insertion_auc: float
    wins: tuple[bool, bool]  # over the random map, at deletion and at insertion

    @classmethod
    def of(cls, curves: Curves, random: Curves) -> "MapScores":
        return cls(curves, curves.deletion_auc, curves.insertion_auc, curves.wins_over(random))


@dataclass(frozen=True)
class Map:
    title: str
    expected_seconds: float = 0.0
    values: Tensor | None = None
    done: float = 0.0
    completeness_error: float | None = None
    scores: MapScores | None = None
    random_scores: MapScores | None = None


@dataclass(frozen=True)
class Explanation:
    model: str
    framing: Framing
    top: tuple[Prediction, ...]
    target: int | None  # None for a backbone, and for a map per label
    label: str | None
    maps: tuple[Map, ...]

    def updated(self, place: int, changed: Map) -> "Explanation":
        return replace(self, maps=(*self.maps[:place], changed, *self.maps[place + 1 :]))


def explain_photo(
    model: ImageModel,
    image: Picture,
    methods: Sequence[str] = (),
    *,
    target: str | int | None = None,
    tested: bool = False,
    seed: int = 0,
) -> Iterator[Explanation]:
    """The costs first, then each map as it forms, then, if `tested`, each map's faithfulness."""
    methods = methods or [default_method(model)]
    check_methods(model, methods)
    pixels, started = model.view(image), time.perf_counter()
    with torch.no_grad():
        top = top_predictions(model, model(pixels))
    one_pass = time.perf_counter() - started
    index = top[0].index if top else None
    if target is not None and target != "":
        index = class_index(model, target)
    maps = tuple(Map(METHODS[name].title, one_pass * cost(model, name)) for name in methods)
    label = None if index is None else model.labels[index]
    result = Explanation(model.name, model.preprocess.framing(image), top, index, label, maps)
    yield result

    for place, name in enumerate(methods):
        for saliency in explain(model, pixels, name, index or 0, seed=seed):
            result = result.updated(place, replace(result.maps[place], **vars(saliency)))
            yield result
    if tested and index is not None:
        test = FaithfulnessTest(model, pixels, index, seed=seed)
        yield from _tested(result, range(len(maps)), test)


def explain_labels(model: ZeroShot, image: Picture) -> Iterator[Explanation]:
    """Every label's score, a map for each leading label, then the winner's faithfulness."""
    pixels, grids = model.view(image), None
    if model.reads_patches:
        logits, grids = label_maps(model, pixels)
    else:
        with torch.no_grad():
            logits = model(pixels)
    top = top_predictions(model, logits, len(model.labels))

    def values_of(index: int) -> Tensor:
        if grids is not None:
            return grids[index]
        return finish(explain(model, pixels, default_method(model), index)).values

    maps = tuple(Map(p.label, values=values_of(p.index), done=1.0) for p in top[:MAPPED_LABELS])
    result = Explanation(model.name, model.preprocess.framing(image), top, None, None, maps)
    yield result
    yield from _tested(result, [0], FaithfulnessTest(model, pixels, top[0].index))


def _tested(
    result: Explanation, places: Sequence[int], test: FaithfulnessTest
) -> Iterator[Explanation]:
    random = test.curves(test.random_map)
    for place in places:
        drawn = result.maps[place]
        assert drawn.values is not None
        own, chance = (MapScores.of(each, random) for each in (test.curves(drawn.values), random))
        result = result.updated(place, replace(drawn, scores=own, random_scores=chance))
        yield result
