"""The Attack card: accuracy against epsilon, and what becomes of the first images of the set."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from PIL import Image

from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.defences import parse_defence
from vitdemo.attacks.outcome import Outcome, Sweep
from vitdemo.attacks.plan import Plan
from vitdemo.attacks.sweep.checks import UPPER_BOUND, run_checks
from vitdemo.data.images import to_image
from vitdemo.data.labelled import Example
from vitdemo.evaluation.robustness import CurvePoint, attack_notices, robustness_curve
from vitdemo.views.epsilon import Stops

MAX_TILES = 200
MAX_PIXELS = 3_000_000  # of all the tiles as attacked, since each one's perturbation is kept
TILE_SIDE = 96


@dataclass(frozen=True)
class Answer:
    """What the model says of an image, from the stop `since` on."""

    since: int
    label: str
    right: float  # 1 or 0. For a random model, the share of draws


@dataclass(frozen=True)
class Tile:
    name: str
    label: str
    answers: tuple[Answer, ...]  # none until the image has been attacked


@dataclass(frozen=True)
class CurveChoice:
    """One of a model's curves."""

    attack: str
    defended: bool = False


@dataclass(frozen=True)
class Series:
    """One model under one attack, on the images that have been attacked so far."""

    model: str  # the `name` of an `AttackedModel`
    attack: str
    defended: bool
    attack_title: str
    key: str  # changes when the outcomes become others, so that their close-ups are made anew
    stops: Stops
    resolution: str
    count: int
    planned: int
    random: bool
    curve: tuple[CurvePoint, ...]
    unaware: tuple[CurvePoint, ...] | None  # against an attacker who ignores the defence
    tiles: tuple[Tile, ...]
    gradients: int
    seconds: float
    cached: bool
    checks: tuple[str, ...]  # those that passed
    notices: tuple[str, ...]

    @classmethod
    def of(cls, plan: Plan, sweep: Sweep, *, model: str, key: str = "") -> Self:
        settings, outcomes = plan.settings, sweep.outcomes
        unaware = None
        if sweep.unaware:
            unaware = tuple(robustness_curve(sweep.unaware, settings.epsilons))
        return cls(
            model=model,
            attack=settings.attack,
            defended=bool(settings.defence),
            attack_title=ATTACKS[settings.attack].title,
            key=key,
            stops=Stops.of(settings.epsilons, settings.norm),
            resolution=plan.resolution,
            count=len(outcomes),
            planned=len(plan.items),
            random=plan.random,
            curve=tuple(robustness_curve(outcomes, settings.epsilons)),
            unaware=unaware,
            tiles=_tiles(plan, outcomes),
            gradients=sum(outcome.gradients for outcome in outcomes),
            seconds=sweep.seconds,
            cached=sweep.cached,
            checks=tuple(check.text for check in run_checks(settings, sweep) if check.passed),
            notices=tuple(attack_notices(plan, sweep)),
        )


@dataclass(frozen=True)
class AttackedModel:
    name: str
    title: str
    zero_shot: bool = False  # then it can name any photo, and the card opens on one
    problem: str | None = None  # why it has no curve


@dataclass(frozen=True)
class Robustness:
    stops: Stops  # of the chart. A series may have fewer
    models: tuple[AttackedModel, ...]
    first_curve: CurveChoice  # the one that each model gets first
    defence: str | None
    thumbnails: dict[str, Image.Image]  # by the tile's name
    series: tuple[Series, ...]
    caveat: str = UPPER_BOUND

    @classmethod
    def of(cls, plan: Plan, sweep: Sweep) -> Self:
        return cls.of_all([(plan, sweep)])

    @classmethod
    def of_all(cls, attacked: Sequence[tuple[Plan, Sweep]]) -> Self:
        """Several models, under the same settings and on the same images."""
        plans = [plan for plan, _ in attacked]
        settings = plans[0].settings
        models = [AttackedModel(str(place), plan.model.name) for place, plan in enumerate(plans)]
        series = [
            Series.of(plan, sweep, model=model.name)
            for model, (plan, sweep) in zip(models, attacked, strict=True)
        ]
        return cls(
            stops=Stops.of(settings.epsilons, settings.norm),
            models=tuple(models),
            first_curve=CurveChoice(settings.attack, bool(settings.defence)),
            defence=defence_title(settings.defence),
            thumbnails=thumbnails_of(tile_examples(max(plans, key=tile_count))),
            series=tuple(series),
        )


def defence_title(defence: str | None) -> str | None:
    return str(parse_defence(defence)) if defence else None


def tile_count(plan: Plan) -> int:
    largest = max(height * width for height, width in {item.size for item in plan.items})
    return max(1, min(len(plan.items), MAX_TILES, MAX_PIXELS // largest))


def tile_examples(plan: Plan) -> list[Example]:
    return [item.example for item in plan.items[: tile_count(plan)]]


def thumbnails_of(examples: Iterable[Example]) -> dict[str, Image.Image]:
    thumbnails = {}
    for example in examples:
        thumbnail = to_image(example.open()).copy()
        thumbnail.thumbnail((TILE_SIDE, TILE_SIDE))
        thumbnails[example.name] = thumbnail
    return thumbnails


def _tiles(plan: Plan, outcomes: Sequence[Outcome]) -> tuple[Tile, ...]:
    labels, tiles = plan.model.answers, []
    for place, item in enumerate(plan.items[: tile_count(plan)]):
        answers = _answers(outcomes[place], labels) if place < len(outcomes) else ()
        tiles.append(Tile(item.name, labels[item.target], answers))
    return tuple(tiles)


def _answers(outcome: Outcome, labels: Sequence[str]) -> tuple[Answer, ...]:
    """One for each stop at which the prediction changes."""
    at_stops = list(zip(outcome.predictions, outcome.robust, strict=True))
    return tuple(
        Answer(index, labels[prediction], right)
        for index, (prediction, right) in enumerate(at_stops)
        if index == 0 or at_stops[index] != at_stops[index - 1]
    )
