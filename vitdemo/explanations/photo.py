"""The maps of one photo, each with its test against a random map."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from vitdemo.data.images import Picture
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.faithfulness import Curves, FaithfulnessTest
from vitdemo.explanations.methods import check_methods, check_target, cost, default_method, explain
from vitdemo.explanations.read_out import label_maps
from vitdemo.explanations.sinks import find_sinks
from vitdemo.explanations.trace import trace
from vitdemo.explanations.traced_photo import is_unfamiliar
from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.labels import class_index
from vitdemo.models.predictions import Prediction, top_predictions
from vitdemo.models.preprocess import Framing, Pixels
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
    by_class: bool = True  # False for a map that is the same for every class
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
    sinks: tuple[int, ...] = ()  # patches
    unfamiliar: bool = False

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
    index = None if target is None or target == "" else class_index(model, target)
    if index is not None and not tested:  # a test is of the class, whatever the map is of
        check_target(model, methods)

    pixels = model.view(image)
    started = time.perf_counter()
    logits, sinks = _logits_and_sinks(model, pixels)
    one_pass = time.perf_counter() - started
    top = top_predictions(model, logits)
    if index is None and top:
        index = top[0].index
    result = Explanation(
        model=model.name,
        framing=model.preprocess.framing(image),
        top=top,
        target=index,
        label=None if index is None else model.labels[index],
        maps=tuple(
            Map(METHODS[name].title, METHODS[name].needs_class, one_pass * cost(model, name))
            for name in methods
        ),
        sinks=sinks,
        unfamiliar=is_unfamiliar(model, pixels),
    )
    yield result

    for place, name in enumerate(methods):
        for saliency in explain(model, pixels, name, index or 0, seed=seed):
            result = result.updated(place, replace(result.maps[place], **vars(saliency)))
            yield result
    if tested and index is not None:
        test = FaithfulnessTest(model, pixels, index, seed=seed)
        yield from _tested(result, range(len(methods)), test)


@torch.no_grad()
def _logits_and_sinks(model: ImageModel, pixels: Pixels) -> tuple[Logits, tuple[int, ...]]:
    if model.layout is None:
        return model(pixels), ()
    traced = trace(model, pixels)
    return traced.logits, tuple(find_sinks(traced).nonzero()[:, 0].tolist())


@torch.no_grad()
def label_scores(model: ZeroShot, image: Picture) -> tuple[Prediction, ...]:
    return top_predictions(model, model(model.view(image)), len(model.labels))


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
    yield result  # between two tests, the work can be stopped
    for place in places:
        drawn = result.maps[place]
        assert drawn.values is not None
        own, chance = (MapScores.of(each, random) for each in (test.curves(drawn.values), random))
        result = result.updated(place, replace(drawn, scores=own, random_scores=chance))
        yield result
