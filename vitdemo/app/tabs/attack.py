"""The Attack tab."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any, Literal

import gradio as gr

from vitdemo.api.cache import cached_attack
from vitdemo.api.models import as_image_model
from vitdemo.app.component import component
from vitdemo.app.page import UNLISTED, Page
from vitdemo.app.serving.context import DEFAULT, Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.worker import Queue
from vitdemo.app.tabs.zero_shot import LABELS, typed_labels
from vitdemo.attacks.catalog import ATTACKS, DEFAULT_ATTACK
from vitdemo.attacks.closeup import closeup as attack_photo
from vitdemo.attacks.plan import Plan, Sweep, plan_attack
from vitdemo.attacks.settings import THOROUGH, AttackSettings, Resolution
from vitdemo.data.images import to_image
from vitdemo.errors import InputError
from vitdemo.evaluation.robustness import set_warnings
from vitdemo.models.classes import for_classes, outputs_of
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.views.closeup import Closeup, CloseupChoice
from vitdemo.views.robustness import Robustness, Series, gallery_of

ResolutionChoice = Resolution | Literal["auto"]

STANDARD_AND_ROBUST = ["cifar10-vit", "cifar10-vit-robust"]
REDRAW_SECONDS = 0.25
EPSILONS_TRIED, GPU_GRADIENTS_A_SECOND = 3, 500  # cautious estimates, for asking ZeroGPU for time
# Each number's box, its least and its most. They are checked here, where that can be explained.
NUMBERS = {
    "limit": ("Images", 1, 10_000),
    "steps": ("Steps per epsilon", 1, 200),
    "step_size": ("First step, in epsilons", 0.01, 2),
    "restarts": ("Restarts", 0, 10),
    "seed": ("Seed", 0, 2**31),
}


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        usual = ["cifar10-vit", DEFAULT]
        models = page.model_picker("zero-shot", "classifier", usual=usual, label="Models", scale=2)
        titles = [(attack.title, name) for name, attack in ATTACKS.items()]
        attacks = gr.CheckboxGroup(titles, value=[DEFAULT_ATTACK], label="Attacks", min_width=280)
        robust = gr.Button("Standard against robust")
    view = component("robustness")
    with gr.Accordion("Images and attack settings", open=False):
        with gr.Row():
            data = page.set_picker()
            sizes = [("the smaller", "auto"), ("the images’", "native"), ("the model’s", "model")]
            resolution = gr.Radio(sizes, value="auto", label="Attack at which resolution")
            effort = f"{THOROUGH['steps']} steps and {THOROUGH['restarts']} restarts"
            thorough = gr.Checkbox(label="Thorough", info=f"{effort}, unless you type others.")
        with gr.Row():
            numbers = {name: _number_box(name) for name in NUMBERS}
    with gr.Row(elem_classes="controls"):
        labels = gr.Textbox(LABELS, label="Labels for the shared photo", max_lines=6, scale=2)
        become = gr.Textbox(label="Make it become", placeholder="anything wrong", max_lines=1)

    images = {"data": data, "resolution": resolution}
    page.serve(
        tab,
        robustness,
        Queue.SET,
        shown_in=view,
        uses_photo=False,
        gpu_seconds=_gpu_seconds,
        **{"models": models, "attacks": attacks, "thorough": thorough} | images | numbers,
    )
    page.serve(
        tab, closeup, Queue.PHOTO, choice=CloseupChoice, labels=labels, become=become, **images
    )
    page.presets[models] = STANDARD_AND_ROBUST
    robust.click(lambda: STANDARD_AND_ROBUST, outputs=models, **UNLISTED)


def _number_box(name: str) -> gr.Number | gr.Textbox:
    """A box that "Thorough" has a say in starts empty, as its flag is absent from a command."""
    label, usual = NUMBERS[name][0], ({"limit": 20} | vars(AttackSettings()))[name]
    if name in THOROUGH:  # an empty gr.Number turns to 0 when it is first shown
        hint = f"{usual}, or {THOROUGH[name]} if thorough"
        return gr.Textbox(label=label, placeholder=hint, max_lines=1, min_width=120)
    return gr.Number(usual, label=label, min_width=120)


def robustness(
    context: Context, *, models: list[str], attacks: list[str], data: str, **options: Any
) -> Work[Robustness]:
    if not models or not attacks:
        raise InputError("Choose at least one model and one attack.")
    limit, settings = read_options(**options)
    images = context.open_set(data).sample(limit, seed=settings.seed)
    shown = Robustness(settings.epsilons, gallery=(), series=())
    for attack, name in product((each for each in ATTACKS if each in attacks), models):
        try:
            loaded = yield from context.image_model(name, "zero-shot")
            yield Progress(f"Preparing {loaded.name}")
            plan = plan_attack(loaded, images, replace(settings, attack=attack))
        except InputError as error:  # the other models' curves are still worth having
            context.notices.append(str(error))
            continue
        finished, gallery = shown.series, shown.gallery or gallery_of(plan)
        for sweep in _throttled(plan):
            if sweep is None:
                yield None
                continue
            shown = replace(
                shown, gallery=gallery, series=(*finished, Series.of(plan, sweep, name))
            )
            if sweep.done == 1:
                context.notices.extend([*plan.model.notices, *set_warnings(plan, sweep)])
            yield Progress(f"{ATTACKS[attack].title} on {loaded.name}", sweep.done, shown)
    if not shown.series:
        raise InputError(context.notices.pop())


def closeup(
    context: Context,
    *,
    labels: str,
    become: str,
    data: str,
    resolution: ResolutionChoice,
    choice: CloseupChoice,
) -> Work[Closeup]:
    if choice.model is None:
        return
    loaded = as_image_model((yield from context.reference(choice.model, "zero-shot")).load())
    yield Progress("Preparing the image")
    image, truth = context.photo.image, None
    if choice.image is not None:
        images = context.open_set(data)
        example = next((each for each in images.examples if each.name == choice.image), None)
        if example is None:  # it was chosen from another set
            return
        loaded, image = for_classes(loaded, images), to_image(example.open())
        truth = outputs_of(loaded, images)[example.label]
    elif isinstance(loaded, ZeroShot):
        loaded = loaded.with_labels(typed_labels(labels))
    shown = None
    for result in attack_photo(
        loaded,
        image,
        truth=truth,
        become=become.strip(),
        first=choice.epsilon_index,
        resolution=None if resolution == "auto" or choice.image is None else resolution,
    ):
        done = 1 - result.frames.count(None) / len(result.frames)
        task = "Attacking at each epsilon" if done < 1 else "Making a file that keeps the attack"
        yield None if result is shown else Progress(task, done, Closeup.of(result))
        shown = result


def read_options(
    *, resolution: ResolutionChoice, thorough: bool, **typed: float | str | None
) -> tuple[int, AttackSettings]:
    """How many images to attack, and how."""
    given = (name for name in NUMBERS if name not in THOROUGH or str(typed[name]).strip())
    numbers = {name: _checked(name, typed[name]) for name in given}
    limit = int(numbers.pop("limit"))
    chosen = None if resolution == "auto" else resolution
    return limit, AttackSettings.of(thorough=thorough, resolution=chosen, **numbers)


def _checked(name: str, typed: float | str | None) -> float:
    label, least, most = NUMBERS[name]
    with suppress(ValueError):
        if typed is not None and least <= (number := float(typed)) <= most:
            return number if isinstance(least, float) else int(number)
    raise InputError(f'"{label}" must be from {least:,} to {most:,}.')


def _gpu_seconds(*, models: list[str], attacks: list[str], data: str, **options: Any) -> int:
    """An allowance for the steps that the sweeps may take, on top of starting and loading."""
    try:
        limit, settings = read_options(**options)
    except InputError:  # which the work will report
        limit, settings = 0, AttackSettings()
    steps = settings.steps * (1 + settings.restarts) * EPSILONS_TRIED
    gradients = len(models or ()) * len(attacks or ()) * limit * steps
    return 15 + round(gradients / GPU_GRADIENTS_A_SECOND)


def _throttled(plan: Plan) -> Iterator[Sweep | None]:
    """The sweeps that are worth drawing, the last among them, and None in place of the others."""
    drawn = -REDRAW_SECONDS
    for sweep in cached_attack(plan):
        if time.monotonic() - drawn < REDRAW_SECONDS:
            yield None
        else:
            yield sweep
            drawn = time.monotonic()
    yield sweep
