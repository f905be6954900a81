"""Accuracy against epsilon, and what becomes of the first images of the set."""

from dataclasses import dataclass
from typing import Self

from PIL import Image

from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.outcome import Outcome, Sweep
from vitdemo.attacks.plan import Plan
from vitdemo.attacks.sweep.checks import UPPER_BOUND, Check, run_checks
from vitdemo.evaluation.robustness import CurvePoint, robustness_curve
from vitdemo.views.epsilon import Stops

MAX_TILES = 200
MAX_PIXELS = 3_000_000  # of all the tiles as attacked, since each one's change is kept
TILE_SIDE = 96


@dataclass(frozen=True)
class Answer:
    """What the model says from the stop `since` on. None is not yet settled."""

    since: int
    label: str | None
    right: bool  # two classes may share a label


@dataclass(frozen=True)
class Tile:
    name: str
    label: str
    answers: tuple[Answer, ...]

    @classmethod
    def of(cls, name: str, outcome: Outcome, labels: tuple[str, ...]) -> Self:
        said = outcome.predictions
        answers = (
            Answer(index, None if now is None else labels[now], now == outcome.target)
            for index, now in enumerate(said)
            if not index or now != said[index - 1]
        )
        return cls(name, labels[outcome.target], tuple(answers))


@dataclass(frozen=True)
class Search:
    """How the host finds a curve's sweep again, for a close-up."""

    model: str  # as its picker names it
    attack: str
    key: str | None = None  # None until the sweep has ended


@dataclass(frozen=True)
class Series:
    """One model under one attack."""

    model: str
    attack: str
    search: Search
    resolution: str
    count: int
    curve: tuple[CurvePoint, ...]
    tiles: tuple[Tile, ...]
    gradients: int
    seconds: float
    cached: bool
    checks: tuple[Check, ...]

    @classmethod
    def of(cls, plan: Plan, sweep: Sweep, search: Search) -> Self:
        outcomes, labels = sweep.outcomes, plan.model.answers
        shown = zip(plan.items[: tile_count(plan)], outcomes, strict=False)
        return cls(
            model=plan.model.name,
            attack=ATTACKS[plan.settings.attack].title,
            search=search,
            resolution=plan.resolution,
            count=len(outcomes),
            curve=tuple(robustness_curve(outcomes, plan.settings.epsilons)),
            tiles=tuple(Tile.of(item.name, outcome, labels) for item, outcome in shown),
            gradients=sum(outcome.gradients for outcome in outcomes),
            seconds=sweep.seconds,
            cached=sweep.cached,
            checks=tuple(run_checks(plan.settings, sweep)) if sweep.finished else (),
        )


@dataclass(frozen=True)
class Robustness:
    stops: Stops
    thumbnails: dict[str, Image.Image]  # by the tile's name
    series: tuple[Series, ...]
    caveat: str = UPPER_BOUND

    @classmethod
    def of(cls, plan: Plan, sweep: Sweep) -> Self:
        settings = plan.settings
        series = Series.of(plan, sweep, Search(plan.model.name, settings.attack))
        return cls(Stops.of(settings.epsilons, settings.norm), thumbnails_of(plan), (series,))


def tile_count(plan: Plan) -> int:
    largest = max(height * width for height, width in {item.size for item in plan.items})
    return max(1, min(len(plan.items), MAX_TILES, MAX_PIXELS // largest))


def thumbnails_of(plan: Plan) -> dict[str, Image.Image]:
    images = {item.name: plan.image(item).copy() for item in plan.items[: tile_count(plan)]}
    for image in images.values():
        image.thumbnail((TILE_SIDE, TILE_SIDE))
    return images
