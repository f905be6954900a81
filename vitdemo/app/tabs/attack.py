"""The Attack tab."""

import time
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar

import gradio as gr

from vitdemo.api.cache import cached_attack, key_of_attack
from vitdemo.app.component import component
from vitdemo.app.page import Page
from vitdemo.app.serving.context import DEFAULT, Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.worker import Queue
from vitdemo.app.tabs.attack_settings import Options, gpu_seconds, norm_picker, settings_boxes
from vitdemo.app.tabs.zero_shot import LABELS, typed_labels
from vitdemo.app.wiring import UNLISTED
from vitdemo.attacks import closeup as close
from vitdemo.attacks import transfer as transferring
from vitdemo.attacks.catalog import ATTACKS, DEFAULT_ATTACK
from vitdemo.attacks.plan import Plan, plan_attack, plan_photo
from vitdemo.attacks.run import attack_set
from vitdemo.errors import InputError
from vitdemo.evaluation.robustness import set_warnings
from vitdemo.models.labels import class_index
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.views.closeup import Closeup, CloseupChoice
from vitdemo.views.epsilon import Stops
from vitdemo.views.robustness import Robustness, Search, Series, thumbnails_of
from vitdemo.views.transfer import Transfer, TransferChoice

T = TypeVar("T")
STANDARD_AND_ROBUST = ["cifar10-vit", "cifar10-vit-robust"]
REDRAW_SECONDS = 0.5


def build(page: Page, tab: gr.Tab) -> None:
    near, curves = component("closeup"), component("robustness")
    with gr.Row(elem_classes="controls"):
        usual = ["cifar10-vit", DEFAULT]
        models = page.model_picker("zero-shot", "classifier", usual=usual, label="Models", scale=2)
        titles = [(attack.title, name) for name, attack in ATTACKS.items()]
        attacks = gr.CheckboxGroup(titles, value=[DEFAULT_ATTACK], label="Attacks", min_width=280)
        norm = norm_picker()
        robust = gr.Button("Standard against robust")
    with gr.Row(elem_classes="controls"):
        labels = gr.Textbox(LABELS, label="Zero-shot labels for the photo", lines=2, scale=2)
        become = gr.Textbox(label="Make the photo become", placeholder="anything else", max_lines=1)
    controls = {"models": models, "attacks": attacks, "norm": norm} | settings_boxes(page)

    on_a_set: dict[str, Any] = {"uses_photo": False, "gpu_seconds": gpu_seconds} | controls
    on_one = {"labels": labels, "become": become} | controls
    page.serve(tab, closeup, Queue.PHOTO, shown_in=near, choice=CloseupChoice, **on_one)
    page.serve(tab, robustness, Queue.SET, shown_in=curves, **on_a_set)
    page.serve(tab, transfer, Queue.SET, choice=TransferChoice, **on_a_set)
    page.presets[models] = STANDARD_AND_ROBUST
    robust.click(lambda: STANDARD_AND_ROBUST, outputs=models, **UNLISTED)


def robustness(
    context: Context, *, models: list[str], attacks: list[str], **values: Any
) -> Work[Robustness]:
    options = Options.read(**values)
    shown = Robustness(Stops.of(options.settings.epsilons, options.settings.norm), {}, ())
    for attack, name in _chosen(attacks, models):
        try:
            plan = yield from options.plan(context, name, attack)
        except InputError as error:  # the other models' curves are still worth having
            context.notices.append(str(error))
            continue
        earlier, thumbnails = shown.series, thumbnails_of(plan) | shown.thumbnails
        for sweep in _throttled(cached_attack(plan)):
            if sweep is None:
                yield None
                continue
            search = Search(name, attack, key_of_attack(plan) if sweep.finished else None)
            series = (*earlier, Series.of(plan, sweep, search))
            shown = replace(shown, thumbnails=thumbnails, series=series)
            if sweep.finished:
                context.notices.extend([*plan.model.notices, *set_warnings(plan, sweep)])
            yield Progress(f"{ATTACKS[attack].title} on {plan.model.name}", sweep.done, shown)
    if not shown.series:
        raise InputError(context.notices.pop())


def closeup(
    context: Context,
    *,
    models: list[str],
    attacks: list[str],
    labels: str,
    become: str,
    choice: CloseupChoice,
    **values: Any,
) -> Work[Closeup]:
    options, search, photo = Options.read(**values), choice.search, context.photo.digest
    attack, name, tile = _chosen(attacks, models)[0][0], models[-1], None
    if search and search.model in models and search.attack in attacks:
        attack, name = search.attack, search.model
        tile = choice.tile if choice.photo in (photo, None) else None
    if search and tile is not None:
        plan = yield from options.plan(context, name, attack)
        if search.key != key_of_attack(plan):
            return  # the view asks again when that sweep has ended
        places = {item.name: place for place, item in enumerate(plan.items[: plan.kept])}
        if tile not in places:
            raise InputError(f"{plan.model.name} was not attacked on that image. Choose another.")
        place, work = places[tile], cached_attack(plan)
    else:
        plan = yield from _on_the_photo(context, name, attack, options, labels, become.strip())
        place, work = 0, attack_set(plan)
    for sweep in work:
        outcome = sweep.outcomes[place]
        yield Progress(f"{ATTACKS[attack].title} on {plan.model.name}")
    for result in _throttled(close.closeup(plan, plan.items[place], outcome)):
        if result is None:
            yield None
            continue
        done = 1 - result.frames.count(None) / len(result.frames)
        task = "Scoring each epsilon" if done < 1 else "Making a file that keeps the attack"
        yield Progress(task, done, Closeup.of(result, tile, photo))


def transfer(
    context: Context,
    *,
    models: list[str],
    attacks: list[str],
    choice: TransferChoice,
    **values: Any,
) -> Work[Transfer]:
    if not choice.wanted:
        return
    options, loaded = Options.read(**values), []
    settings = replace(options.settings, attack=_chosen(attacks, models)[0][0])
    for name in models:
        loaded += [(yield from context.image_model(name, "zero-shot"))]
    count = min(map(options.count_for, loaded))
    images = context.open_set(options.data).sample(count, seed=settings.seed)
    plans = [plan_attack(model, images, settings) for model in loaded]
    for result in transferring.transfer(
        plans, range(0, len(settings.epsilons), max(1, len(settings.epsilons) // 9)), cached_attack
    ):
        yield Progress("Scoring each model on the others’ images", result.done)
    yield Transfer.of(result)


def _on_the_photo(
    context: Context, name: str, attack: str, options: Options, labels: str, become: str
) -> Generator[Progress[Any], None, Plan]:
    model = yield from context.image_model(name, "zero-shot")
    if isinstance(model, ZeroShot):
        typed = typed_labels(labels)
        is_new = bool(become) and become.casefold() not in map(str.casefold, typed)
        model = model.with_labels(typed + (become,) * is_new)
        context.notices.extend(model.notices)
    elif labels != LABELS:
        context.notices.append(f"{model.name} has its own classes, so your labels are not used.")
    goal = class_index(model, become) if become else None
    return plan_photo(model, context.photo.image, replace(options.settings, attack=attack), goal)


def _chosen(attacks: list[str], models: list[str]) -> list[tuple[str, str]]:
    if not models or not attacks:
        raise InputError("Choose at least one model and one attack.")
    return list(product((each for each in ATTACKS if each in attacks), models))


def _throttled(results: Iterable[T]) -> Iterator[T | None]:
    """The results that are worth drawing, the last among them, and None in place of the others."""
    drawn = -REDRAW_SECONDS
    for result in results:
        if time.monotonic() - drawn < REDRAW_SECONDS:
            yield None
        else:
            yield result
            drawn = time.monotonic()
    yield result
