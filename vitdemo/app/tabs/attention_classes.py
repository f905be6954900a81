"""The views of the Attention tab that are about one class: its maps, and its heads."""

import re
from collections import Counter
from dataclasses import asdict, replace
from typing import Any

import gradio as gr

from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Message, Progress, Work
from vitdemo.app.serving.visit import Visit
from vitdemo.app.wiring import UNLISTED
from vitdemo.errors import InputError
from vitdemo.explanations.ablation import SHARES_OFF, AblationPoint, ablate_photo, ablation_curve
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.methods import default_method, usable_methods
from vitdemo.explanations.photo import Explanation, explain_photo
from vitdemo.explanations.traced_photo import subject_of
from vitdemo.models.base import ImageModel
from vitdemo.models.familiarity import unfamiliar_notice
from vitdemo.models.labels import synonyms_of
from vitdemo.notices import About, Notice
from vitdemo.views.class_maps import ClassMaps
from vitdemo.views.switches import Switches, SwitchesChoice

PREDICTED = ("the predicted class", "")
MOST_LISTED = 100

Option = tuple[str, str]  # what a menu shows, and the value that it stands for


def build(page: Page, tab: gr.Tab, model: gr.Dropdown) -> None:
    with gr.Row(elem_classes="controls"):
        costed = [
            (method.title if method.is_quick else f"{method.title} (slow)", name)
            for name, method in METHODS.items()
            if "text" not in method.needs
        ]
        methods = gr.CheckboxGroup(
            costed, value=["focused-rollout", "grad-rollout", "legrad"], label="Methods", scale=4
        )
        target = gr.Dropdown(
            [PREDICTED],
            value=None,  # an empty box can be typed into at once
            label="Class to explain",
            info="Type to search. If empty, the predicted one.",
            allow_custom_value=True,
            interactive=True,
            elem_classes="words",
            min_width=240,
        )
    page.serve(tab, class_maps, Queue.PHOTO, model=model, methods=methods, target=target)
    page.serve(tab, switches, Queue.PHOTO, choice=SwitchesChoice, model=model, target=target)

    def list_all(visit: Visit) -> Any:
        return gr.update(choices=search_classes(visit.views["class_maps"].saved or [], ""))

    def list_matches(visit: Visit, key: gr.KeyUpData) -> Any:
        options = visit.views["class_maps"].saved or []
        matches, usual = search_classes(options, key.input_value), search_classes(options, "")
        # Gradio's open menu fails if its list shrinks. It hides the entries that do not match.
        padded = list(dict.fromkeys([*matches, *usual]))
        return gr.update(choices=padded[: len(usual)])

    target.focus(list_all, page.visit, target, **UNLISTED)
    target.key_up(list_matches, page.visit, target, trigger_mode="always_last", **UNLISTED)


def class_options(model: ImageModel) -> list[Option]:
    """Each class with its synonyms. One that shares its name with another goes by its number."""
    uses = Counter(model.labels)
    options = []
    for index, (label, synonyms) in enumerate(zip(model.labels, synonyms_of(model), strict=True)):
        names = ", ".join([label, *synonyms])
        options.append((names, label) if uses[label] == 1 else (f"{names} ({index})", str(index)))
    return options


def search_classes(options: list[Option], typed: str) -> list[Option]:
    """Whole words first, then the beginnings of words, then any part of a name."""
    everything = [(names, value) for names, value in options]
    if typed.strip() in PREDICTED:
        return [PREDICTED, *everything[: 10 * MOST_LISTED]]
    text = re.escape(typed.strip()[:100])
    # An underscore parts words too, as in the name of a class's folder.
    start, end = r"(?<![^\W_])", r"(?![^\W_])"
    patterns = (f"{start}{text}(,|$)", f"{start}{text}{end}", f"{start}{text}", text)
    matches = (
        option
        for pattern in patterns
        for option in everything
        if re.search(pattern, option[0], re.IGNORECASE)
    )
    return list(dict.fromkeys(matches))[:MOST_LISTED]


def class_maps(context: Context, *, model: str, methods: list[str], target: str) -> Work[ClassMaps]:
    loaded = yield from context.image_model(model, "classifier")
    context.saved = class_options(loaded)  # for the menu of classes
    yield Progress("Predicting")
    if not methods:
        raise InputError("Tick at least one method.")
    usable = usable_methods(loaded)
    if unusable := ", ".join(METHODS[name].title for name in methods if name not in usable):
        others = ", ".join(METHODS[name].title for name in usable)
        sentence = f"{loaded.name} cannot use {unusable}. It can use {others}."
        context.notices.append(Notice(About.METHOD, sentence))
    chosen = [name for name in methods if name in usable] or [default_method(loaded)]
    image = context.photo.image
    for result in explain_photo(loaded, image, chosen, target=_typed(target), tested=True):
        if result.unfamiliar and unfamiliar_notice(loaded) not in context.notices:
            context.notices.append(unfamiliar_notice(loaded))
        yield progress_of(result, ClassMaps.of(result))


def switches(
    context: Context, *, model: str, target: str, choice: SwitchesChoice
) -> Work[Switches]:
    loaded = yield from context.vit(model, "classifier")
    if not loaded:
        return
    if not loaded.labels:
        sentence = f"{loaded.name} has no classifier, so there is no class for a head to help."
        context.notices.append(Notice(About.METHOD, sentence))
        return
    yield Progress("Predicting")
    image = context.photo.image
    subject = subject_of(loaded, image)
    result = ablate_photo(loaded, image, _typed(target), choice.on(subject))
    if result.photo.unfamiliar:
        context.notices.append(unfamiliar_notice(loaded))

    # The curve is saved, so that a click on a head does not compute it again.
    key = f"{subject} {result.target} {result.before}"
    curve = [AblationPoint(**point) for point in (context.saved or {}).get(key, ())]

    def so_far() -> Progress[Switches]:
        context.saved = {key: [asdict(point) for point in curve]}
        message = Switches.of(replace(result, curve=tuple(curve)))
        return Progress("Measuring the curve", len(curve) / len(SHARES_OFF), message)

    yield so_far()
    pixels, done = result.photo.pixels, curve[-1].count if curve else 0
    for point in ablation_curve(loaded, pixels, result.target, result.effects, after=done):
        curve.append(point)
        yield so_far()


def _typed(target: str | None) -> str | None:
    """None for the predicted class."""
    text = (target or "").strip()
    return None if text in PREDICTED else text


def progress_of(result: Explanation, message: Message) -> Progress[Message]:
    for drawn in result.maps:
        if drawn.done < 1:
            return Progress(f"Computing {drawn.title}", drawn.done or None, message)
    return Progress("Testing the maps by deletion and insertion", None, message)
