"""The work behind the Attack card's curves. They all grow in turn, a few images at a time."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

from spaces.config import Config

from vitdemo.api.cache import cached_attack
from vitdemo.app.serving.context import DEFAULT, Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.tabs.attack import remembered
from vitdemo.app.tabs.attack.settings import Options, part_size, public_name
from vitdemo.attacks.plan import Plan
from vitdemo.data.labelled import LabelledSet
from vitdemo.errors import InputError
from vitdemo.evaluation.robustness import set_warnings
from vitdemo.models import catalog
from vitdemo.models.hardware import pick_device
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.notices import About, Notice
from vitdemo.views.epsilon import Stops
from vitdemo.views.robustness import (
    AttackedModel,
    CurveChoice,
    Robustness,
    Series,
    defence_title,
    thumbnails_of,
    tile_examples,
)

TURN_SECONDS = 8  # after this, a model gives way to the next. A small one has finished by then
GPU_SECONDS = 15  # asked of ZeroGPU
ZERO_GPU_SECONDS = 0.8 * GPU_SECONDS  # the work ends here, or ZeroGPU would end it without a word

Steps = Iterator[Progress[Robustness] | None]


def robustness(context: Context, **values: Any) -> Work[Robustness]:
    options = Options.read(**values)
    yield Progress("Reading the images")
    started, images = time.monotonic(), context.open_set(options.data)
    if options.limit and options.limit > len(images):
        sentence = f"The set has only {len(images):,} images, not {options.limit:,}."
        context.notices.append(Notice(About.DATA, sentence))

    card = Card(context, options, images)
    yield from card.recall()
    turns = deque(card.grow(name) for name in _in_order(options.models, context.device))
    while turns:
        steps, turn_ends = turns.popleft(), time.monotonic() + TURN_SECONDS
        for step in steps:
            yield step
            has_grown = step and step.message
            if Config.zero_gpu and time.monotonic() - started > ZERO_GPU_SECONDS:
                raise InputError("This is as far as one GPU call goes. “Run again” carries on.")
            if has_grown and time.monotonic() > turn_ends:
                turns.append(steps)
                break
    yield card.message()


def _in_order(names: tuple[str, ...], device: str | None) -> list[str]:
    """The card opens on the first curve. On a GPU, a zero-shot model's comes at once."""
    if pick_device(device).type == "cpu":
        return list(names)
    return sorted(names, key=lambda name: not any(remembered.zero_shot_stamps(name)))


class Card:
    """What the card shows so far."""

    def __init__(self, context: Context, options: Options, images: LabelledSet) -> None:
        self.context, self.options, self.images = context, options, images
        self.models = {name: _not_yet_loaded(name) for name in options.models}
        self.series: dict[tuple[str, CurveChoice], Series] = {}
        self.thumbnails = thumbnails_of(())

    def message(self) -> Robustness:
        options, settings = self.options, self.options.settings
        wanted = [(name, curve) for name in options.models for curve in options.curves]
        return Robustness(
            stops=Stops.of(settings.epsilons, settings.norm),
            models=tuple(self.models.values()),
            first_curve=options.curves[0],
            defence=defence_title(options.defence),
            thumbnails=self.thumbnails,
            series=tuple(self.series[each] for each in wanted if each in self.series),
        )

    def recall(self) -> Steps:
        """Shows what a zero-shot model has reached before, without waiting for it to load."""
        for name in self.options.models:
            if found := remembered.read(self.context, self.options, name):
                self.models[name], series = found
                self.series[name, self.options.curves[0]] = series
                examples = (self.images.named(tile.name) for tile in series.tiles)
                self.thumbnails |= thumbnails_of(examples)
                yield Progress(f"Going on with {self.models[name].title}", None, self.message())

    def grow(self, name: str) -> Steps:
        """One model's curves. If it has none, the other models' are still worth having."""
        try:
            yield from self._grow(name)
        except InputError as error:
            self.models[name] = replace(self.models[name], problem=str(error))
            for curve in self.options.curves:
                self.series.pop((name, curve), None)
            yield Progress(str(error), None, self.message() if self.series else None)

    def _grow(self, name: str) -> Steps:
        model = yield from self.context.image_model(name, "zero-shot")
        self.models[name] = AttackedModel(
            public_name(name), model.name, zero_shot=isinstance(model, ZeroShot)
        )
        yield Progress(f"Attacking {model.name}", None, self.message() if self.series else None)
        plans = {
            curve: self.options.plan(model, self.images, curve) for curve in self.options.curves
        }
        first = plans[self.options.curves[0]]
        self.context.notices.extend(first.model.notices)
        missing = (each for each in tile_examples(first) if each.name not in self.thumbnails)
        self.thumbnails |= thumbnails_of(missing)

        turns = deque(self._sweep(name, curve, plan) for curve, plan in plans.items())
        while turns:
            steps = turns.popleft()
            for step in steps:
                yield step
                if step:
                    turns.append(steps)
                    break

    def _sweep(
        self, name: str, curve: CurveChoice, plan: Plan
    ) -> Generator[Progress[Robustness] | None, None, None]:
        """Progress whenever the curve has changed, and None after the attack's other steps."""
        shown: tuple[int, int] | None = None
        for sweep in cached_attack(plan, part=part_size(plan)):
            reached = (len(sweep.outcomes), sweep.effort)
            if not sweep.finished and (reached == shown or not (shown or sweep.outcomes)):
                yield None
                continue
            shown = reached
            if sweep.outcomes:
                key = f"{self.options.key(curve)} at effort {sweep.effort:d}"
                series = Series.of(plan, sweep, model=public_name(name), key=key)
                self.series[name, curve] = series
                if curve == self.options.curves[0]:
                    remembered.write(self.context, self.options, name, self.models[name], series)
            else:  # the attack has found its curve too high, and starts again with more effort
                self.series.pop((name, curve), None)
            if sweep.finished:
                self.context.notices.extend(set_warnings(plan, sweep))
            text = f"Attacking {plan.model.name}: {len(sweep.outcomes):,} of {len(plan.items):,}"
            yield Progress(text, sweep.done, self.message())


def _not_yet_loaded(name: str) -> AttackedModel:
    zero_shot = name == DEFAULT or name in catalog.names("zero-shot")
    title = "zero-shot" if name == DEFAULT else name
    return AttackedModel(public_name(name), title, zero_shot=zero_shot)
