"""A robustness curve over a labelled set."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from PIL import Image
from torch import Tensor

from vitdemo.api.models import ModelRef, image_model
from vitdemo.attacks.baselines import one_direction
from vitdemo.attacks.batches import Targets, Victim
from vitdemo.attacks.outcome import LADDER, Attack, Outcome
from vitdemo.attacks.search import Effort
from vitdemo.attacks.sweep import clean_pass, sweep
from vitdemo.data.images import digest_of, open_image, to_pixels
from vitdemo.data.labelled import LabelledSet
from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel
from vitdemo.models.classes import Reader, for_classes, outputs_of

Resolution = Literal["native", "model"]


@dataclass(frozen=True)
class Settings:
    attack: Attack = "pgd"
    epsilons: tuple[float, ...] = LADDER
    resolution: Resolution | None = None  # by default native, if the images are the smaller
    effort: Effort = field(default_factory=Effort)


@dataclass(frozen=True)
class Item:
    number: int  # its place in the whole set, which seeds it
    path: Path
    name: str
    label: str
    target: int
    size: tuple[int, int]  # height and width, as attacked
    digest: str


@dataclass(frozen=True)
class Plan:
    """An attack with every choice made, and every image read once."""

    ref: ModelRef
    settings: Settings
    native: bool
    items: tuple[Item, ...]
    skipped: tuple[str, ...]

    @property
    def resolution(self) -> str:
        sizes = {item.size for item in self.items}
        height, width = next(iter(sizes))
        size = f"{width} × {height} px" if len(sizes) == 1 else "several sizes"
        return f"{size}, the {'images’' if self.native else 'model’s'} own resolution"


@dataclass(frozen=True)
class Sweep:
    outcomes: tuple[Outcome, ...]  # in the order of the plan's items
    seconds: float
    cached: bool = False

    @property
    def done(self) -> float:
        settled = sum(None not in outcome.predictions for outcome in self.outcomes)
        return settled / max(1, len(self.outcomes))


def is_small(model: ImageModel, size: tuple[int, int]) -> bool:
    height, width = model.preprocess.size
    return size[0] <= height and size[1] <= width and size != (height, width)


def attacked_pixels(model: ImageModel, image: Image.Image, *, native: bool) -> Tensor:
    return to_pixels(image) if native else model.preprocess.view(image)


def plan_attack(ref: ModelRef, data: LabelledSet, settings: Settings) -> Plan:
    ref = for_classes(ref, data)
    model = image_model(ref)
    model.require_labels()
    if len(model.labels) < 2:
        raise InputError("An attack needs at least two classes, so that the model can be wrong.")
    outputs, reader = outputs_of(model, data), Reader(data)
    items = [
        Item(
            number,
            example.path,
            data.name_of(example),
            example.label,
            outputs[example.label],
            (image.height, image.width),
            digest_of(image),
        )
        for number, (example, image) in enumerate(reader)
    ]
    native = settings.resolution == "native" or (
        settings.resolution is None and all(is_small(model, item.size) for item in items)
    )
    if not native:
        items = [replace(item, size=model.preprocess.size) for item in items]
    return Plan(ref, settings, native, tuple(items), reader.skipped)


def attack_set(plan: Plan) -> Iterator[Sweep]:
    """Clean predictions first, then a result after every step of the attack."""
    model, settings = image_model(plan.ref), plan.settings
    rungs, started = len(settings.epsilons), time.perf_counter()
    outcomes = [Outcome(item.target, (None,) * rungs) for item in plan.items]
    by_size = defaultdict(list)
    for place, item in enumerate(plan.items):
        by_size[item.size].append(place)

    def follow(places: list[int], steps: Iterator[dict[int, Outcome]]) -> Iterator[Sweep]:
        for changed in steps:
            for row, outcome in changed.items():
                outcomes[places[row]] = outcome
            yield Sweep(tuple(outcomes), time.perf_counter() - started)

    for places in by_size.values():  # a batch holds images of one size
        victim = Victim(model, _targets(model, [plan.items[p] for p in places], plan.native))
        yield from follow(places, clean_pass(victim, rungs))
        clean = [outcomes[place] for place in places]
        if settings.attack == "pgd":
            steps = sweep(victim, clean, settings.epsilons, settings.effort)
        else:
            seed = settings.effort.seed
            steps = one_direction(victim, clean, settings.epsilons, settings.attack, seed)
        yield from follow(places, steps)
    yield Sweep(tuple(outcomes), time.perf_counter() - started)


def _targets(model: ImageModel, items: Sequence[Item], native: bool) -> Targets:
    return Targets(
        lambda row: attacked_pixels(model, open_image(items[row].path), native=native),
        classes=[item.target for item in items],
        seeds=[item.number for item in items],
    )


def merged(shares: Sequence[Sweep]) -> Sweep:
    """One sweep from those of processes that took the items in turn."""
    count = sum(len(share.outcomes) for share in shares)
    outcomes = (shares[n % len(shares)].outcomes[n // len(shares)] for n in range(count))
    return Sweep(tuple(outcomes), max(s.seconds for s in shares), all(s.cached for s in shares))
