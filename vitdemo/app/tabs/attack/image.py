"""The work behind the Attack card's image: a tile of a curve, or the page's photo."""

import time
from collections.abc import Generator, Iterator
from typing import Any

import torch
from PIL import Image

from vitdemo.api.cache import cached_attack, key_of_attack, stored_sweep
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.tabs.attack.settings import Options, part_size, public_name
from vitdemo.app.tabs.zero_shot import LABELS, typed_labels
from vitdemo.attacks import closeup as attacking
from vitdemo.attacks.plan import Plan
from vitdemo.attacks.settings import AttackSettings
from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel
from vitdemo.models.familiarity import logits_and_unfamiliar, unfamiliar_notice
from vitdemo.models.labels import class_index
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.notices import About, Notice
from vitdemo.views.closeup import Closeup, CloseupChoice
from vitdemo.views.robustness import CurveChoice

REDRAW_SECONDS = 0.5
FEW_CLASSES = 100  # a model with no more than these has no class for most photos

Results = Iterator[attacking.Closeup | None]


def closeup(
    context: Context, *, labels: str, become: str, choice: CloseupChoice, **values: Any
) -> Work[Closeup]:
    """Nothing, if the choice was made under other settings. The card then asks again."""
    if choice.model is None:
        return
    options, curve = Options.read(**values), CurveChoice(choice.attack, choice.defended)
    names = {public_name(name): name for name in options.models}
    if choice.model not in names or curve not in options.curves:
        return
    if choice.key and not choice.key.startswith(options.key(curve)):
        return
    model = yield from context.image_model(names[choice.model], "zero-shot")
    yield Progress("Attacking the image")

    if choice.tile is None:
        model = _for_the_photo(context, model, labels)
        settings = options.settings_for(model, curve)
        results = _attacked(context, model, context.photo.image, settings, become.strip())
    else:
        plan = options.plan(model, context.open_set(options.data), curve)
        results = _of_tile(context, plan, choice.tile, become.strip())

    drawn, latest = -REDRAW_SECONDS, None
    for result in results:
        latest = result or latest
        if not result or time.monotonic() - drawn < REDRAW_SECONDS:
            yield None
            continue
        done = 1 - result.frames.count(None) / len(result.frames)
        task = "Scoring each epsilon" if done < 1 else "Making the PNG"
        yield Progress(task, done, Closeup.of(result, choice, context.photo.digest))
        drawn = time.monotonic()
    if latest:
        context.notices.extend(latest.notices)
        yield Closeup.of(latest, choice, context.photo.digest)


def _for_the_photo(context: Context, model: ImageModel, labels: str) -> ImageModel:
    if isinstance(model, ZeroShot):
        return model.with_labels(typed_labels(labels))
    if labels != LABELS:
        sentence = f"{model.name} has its own classes, so your labels are not used."
        context.notices.append(Notice(About.LABELS, sentence))
    with torch.no_grad():
        _, (unfamiliar,) = logits_and_unfamiliar(model, model.view(context.photo.image))
    if unfamiliar:
        context.notices.append(unfamiliar_notice(model))
    elif len(model.labels) <= FEW_CLASSES:
        sentence = (
            f"{model.name} knows {len(model.labels)} classes, and calls any photo one of them."
        )
        context.notices.append(Notice(About.LABELS, sentence))
    return model


def _attacked(
    context: Context, model: ImageModel, image: Image.Image, settings: AttackSettings, become: str
) -> Results:
    """A new attack on one image. A zero-shot model learns the class that it is to become."""
    if isinstance(model, ZeroShot):
        if become and become.casefold() not in map(str.casefold, model.labels):
            model = model.with_labels((*model.labels, become))
        context.notices.extend(model.notices)
    target = class_index(model, become) if become else None
    return attacking.closeup_of_photo(model, image, settings, target)


def _of_tile(
    context: Context, plan: Plan, tile: str, become: str
) -> Generator[attacking.Closeup | None, None, None]:
    """The sweep's own adversarial example, unless the visitor wants a class of her choice."""
    places = {item.name: place for place, item in enumerate(plan.items[: plan.kept])}
    if tile not in places:
        raise InputError(f"{plan.model.name} was not attacked on that image. Choose another.")
    place = places[tile]
    item = plan.items[place]
    if become:
        yield from _attacked(context, plan.model, plan.image(item), plan.settings, become)
        return
    sweep = stored_sweep(key_of_attack(plan))
    if not sweep or place >= len(sweep.outcomes):  # the cache has lost it, or cannot be written
        for sweep in cached_attack(plan, part=part_size(plan)):
            if place < len(sweep.outcomes):
                break
            yield None
    assert sweep
    yield from attacking.closeup(plan, item, sweep.outcomes[place])
