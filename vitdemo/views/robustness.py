"""Accuracy against epsilon, and what becomes of the first images of the set."""

from dataclasses import dataclass
from typing import Self

from PIL import Image

from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.checks import UPPER_BOUND, Check, run_checks
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.plan import Plan, Sweep
from vitdemo.evaluation.robustness import CurvePoint, robustness_curve

MAX_TILES = 20
TILE_SIDE = 96


@dataclass(frozen=True)
class Tile:
    name: str
    image: Image.Image


@dataclass(frozen=True)
class TileOutcome:
    label: str
    # For each epsilon, and None where it is not yet settled. Two classes may share a label.
    right: tuple[bool | None, ...]
    predicted: tuple[str | None, ...]

    @classmethod
    def of(cls, outcome: Outcome, labels: tuple[str, ...]) -> Self:
        return cls(
            labels[outcome.target],
            tuple(None if p is None else p == outcome.target for p in outcome.predictions),
            tuple(None if p is None else labels[p] for p in outcome.predictions),
        )


@dataclass(frozen=True)
class Series:
    """One model under one attack."""

    model: str
    source: str  # the name by which the host finds the model again, for a close-up
    attack: str
    resolution: str
    count: int
    curve: tuple[CurvePoint, ...]
    tiles: tuple[TileOutcome, ...]
    gradients: int
    seconds: float
    cached: bool
    checks: tuple[Check, ...]

    @classmethod
    def of(cls, plan: Plan, sweep: Sweep, source: str) -> Self:
        attack, epsilons, outcomes = plan.settings.attack, plan.settings.epsilons, sweep.outcomes
        return cls(
            model=plan.model.name,
            source=source,
            attack=ATTACKS[attack].title,
            resolution=plan.resolution,
            count=len(outcomes),
            curve=tuple(robustness_curve(outcomes, epsilons)),
            tiles=tuple(TileOutcome.of(each, plan.model.labels) for each in outcomes[:MAX_TILES]),
            gradients=sum(outcome.gradients for outcome in outcomes),
            seconds=sweep.seconds,
            cached=sweep.cached,
            checks=tuple(run_checks(outcomes, plan.settings)) if sweep.done == 1 else (),
        )


@dataclass(frozen=True)
class Robustness:
    epsilons: tuple[float, ...]
    gallery: tuple[Tile, ...]
    series: tuple[Series, ...]
    caveat: str = UPPER_BOUND

    @classmethod
    def of(cls, plan: Plan, sweep: Sweep) -> Self:
        series = Series.of(plan, sweep, plan.model.name)
        return cls(plan.settings.epsilons, gallery_of(plan), (series,))


def gallery_of(plan: Plan) -> tuple[Tile, ...]:
    tiles = tuple(Tile(item.name, plan.image(item).copy()) for item in plan.items[:MAX_TILES])
    for tile in tiles:
        tile.image.thumbnail((TILE_SIDE, TILE_SIDE))
    return tiles
