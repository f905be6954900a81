"""An attack on a labelled set, from its settings to each image's outcome."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name

from PIL import Image
from torch import Tensor

from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.runner import LabelledImages, Runner
from vitdemo.attacks.settings import AttackSettings, Resolution
from vitdemo.data.images import Picture, digest_of, size_of, to_image, to_pixels
from vitdemo.data.labelled import Example, LabelledSet
from vitdemo.data.reader import Reader
from vitdemo.data.tensors import DatasetExample
from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel
from vitdemo.models.classes import for_classes, outputs_of
from vitdemo.models.hardware import answers_to


@dataclass(frozen=True)
class Item:
    number: int  # its place in the whole set, which seeds it
    example: Example
    target: int
    size: tuple[int, int]  # height and width, as attacked
    digest: str

    @property
    def name(self) -> str:
        return self.example.name


@dataclass(frozen=True)
class Plan:
    """An attack with every choice made, and every image read once."""

    model: ImageModel
    settings: AttackSettings
    native: bool
    items: tuple[Item, ...]
    skipped: tuple[str, ...]
    split: str | None = None
    notes: tuple[str, ...] = ()  # on how the set was read
    kept: int = 0  # the items numbered below this keep their change, to be shown or saved
    goal: int | None = None  # a class to reach. Targets and predictions are then 0, or 1 for it

    @property
    def resolution(self) -> str:
        sizes = {item.size for item in self.items}
        height, width = next(iter(sizes))
        size = f"{width} × {height} px" if len(sizes) == 1 else "several sizes"
        return f"{size}, the {'images’' if self.native else 'model’s'} own resolution"

    def image(self, item: Item) -> Image.Image:
        return to_image(item.example.open())

    def pixels(self, item: Item) -> Tensor:
        return attacked_pixels(self.model, item.example.open(), native=self.native)

    def runners(self) -> Iterator[tuple[list[int], Runner]]:
        """One for each size of image, with the places of its items."""
        by_size = defaultdict(list)
        for place, item in enumerate(self.items):
            by_size[item.size].append(place)
        for places in by_size.values():
            yield places, Runner(self.model, self._images(places), self.goal)

    def _images(self, places: Sequence[int]) -> LabelledImages:
        items = [self.items[place] for place in places]
        classes, seeds = [item.target for item in items], [item.number for item in items]
        kept = sum(item.number < self.kept for item in items)
        return LabelledImages(lambda row: self.pixels(items[row]), classes, seeds, kept)


@dataclass(frozen=True)
class Sweep:
    outcomes: tuple[Outcome, ...]  # in the order of the plan's items
    seconds: float
    cached: bool = False
    finished: bool = True  # the probes run on after the last epsilon is settled

    @property
    def done(self) -> float:
        settled = sum(None not in outcome.predictions for outcome in self.outcomes)
        return 1.0 if self.finished else 0.99 * settled / max(1, len(self.outcomes))


def is_native(
    model: ImageModel, sizes: Sequence[tuple[int, int]], resolution: Resolution | None
) -> bool:
    """By default, images that are all smaller than the model's input are attacked as they are."""
    height, width = own = model.preprocess.size
    small = all(size[0] <= height and size[1] <= width and size != own for size in sizes)
    return resolution == "native" or (resolution is None and small)


def attacked_pixels(model: ImageModel, image: Picture, *, native: bool) -> Tensor:
    return to_pixels(image, model.preprocess.channels) if native else model.preprocess.view(image)


def check_attackable(model: ImageModel) -> None:
    model.require_labels()
    model.require_gradients()
    if len(model.labels) < 2:
        raise InputError("An attack needs at least two classes, so that the model can be wrong.")


def plan_attack(model: ImageModel, data: LabelledSet, settings: AttackSettings) -> Plan:
    model = for_classes(model, data)
    check_attackable(model)
    outputs, reader = outputs_of(model, data), Reader(data)
    items = [
        Item(number, example, outputs[example.label], size_of(image), digest_of(image))
        for number, (example, image) in enumerate(reader)
    ]
    native = is_native(model, [item.size for item in items], settings.resolution)
    if not native:
        items = [replace(item, size=model.preprocess.size) for item in items]
    return Plan(model, settings, native, tuple(items), reader.skipped, data.split, data.notices)


def plan_photo(
    model: ImageModel, photo: Image.Image, settings: AttackSettings, goal: int | None = None
) -> Plan:
    """An attack on the model's own answer or, with a `goal`, towards that class."""
    check_attackable(model)
    native = is_native(model, [size_of(photo)], None)
    clean = attacked_pixels(model, photo, native=native)[None]
    answer = int(answers_to(model, clean))
    example = DatasetExample("0", model.answers[answer], [(photo, answer)])
    item = Item(0, example, answer if goal is None else 0, size_of(clean[0]), digest_of(photo))
    return Plan(model, settings, native, (item,), (), kept=1, goal=goal)


def attack_set(plan: Plan) -> Iterator[Sweep]:
    """Clean predictions first, then a result after every step of the attack."""
    settings, started = plan.settings, time.perf_counter()
    attack = resolve_name(ATTACKS[settings.attack].function)
    outcomes = [Outcome(item.target, (None,) * len(settings.epsilons)) for item in plan.items]

    def follow(places: list[int], steps: Iterator[dict[int, Outcome]]) -> Iterator[Sweep]:
        for changed in steps:
            for row, outcome in changed.items():
                outcomes[places[row]] = outcome
            yield Sweep(tuple(outcomes), time.perf_counter() - started, finished=False)

    for places, runner in plan.runners():
        yield from follow(places, runner.clean_pass(len(settings.epsilons)))
        yield from follow(places, attack(runner, [outcomes[place] for place in places], settings))
    yield Sweep(tuple(outcomes), time.perf_counter() - started)


def merged(shares: Sequence[Sweep]) -> Sweep:
    """One sweep from those of processes that took the items in turn."""
    count = sum(len(share.outcomes) for share in shares)
    outcomes = (shares[n % len(shares)].outcomes[n // len(shares)] for n in range(count))
    return Sweep(tuple(outcomes), max(s.seconds for s in shares), all(s.cached for s in shares))
