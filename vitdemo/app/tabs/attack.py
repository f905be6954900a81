"""The Attack tab."""

import time
from collections.abc import Generator
from dataclasses import replace
from itertools import product
from typing import Any

import gradio as gr
from PIL import Image

from vitdemo.api.cache import cached_attack
from vitdemo.api.models import as_image_model, matched_to
from vitdemo.app.page import UNLISTED, Page
from vitdemo.app.serving.work import DEFAULT, Ask, Pace, Work, Working
from vitdemo.app.tabs.zero_shot import LABELS, typed_labels
from vitdemo.app.widget import widget
from vitdemo.app.wire import encode
from vitdemo.attacks import catalog
from vitdemo.attacks.checks import UPPER_BOUND, run_checks
from vitdemo.attacks.closeup import closeup as attack_photo
from vitdemo.attacks.plan import Plan, Sweep, plan_attack
from vitdemo.attacks.settings import EPSILONS, THOROUGH, AttackSettings, Resolution
from vitdemo.data.images import to_image
from vitdemo.data.labelled import LabelledSet, open_set
from vitdemo.errors import InputError
from vitdemo.evaluation.robustness import robustness_curve, set_warnings
from vitdemo.models.classes import outputs_of
from vitdemo.models.zero_shot import ZeroShot

ATTACKS = {name: attack.title for name, attack in catalog.ATTACKS.items()}
GALLERY = 20
REDRAW_SECONDS = 0.25
RUNGS_TRIED, GPU_GRADIENTS_A_SECOND = 3, 500  # cautious estimates, for asking ZeroGPU for time
# The least and the most of each number. A typed number is checked here, where it can be explained.
RANGES = {
    "Images": (1, 10_000),
    "Steps per rung": (1, 200),
    "First step, in epsilons": (0.01, 2),
    "Restarts": (0, 10),
    "Seed": (0, 2**31),
}


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        usual_models = ["cifar10-vit", DEFAULT]
        models = page.model_picker(
            "zero-shot", "classifier", usual=usual_models, label="Models", scale=2
        )
        choices = [(title, name) for name, title in ATTACKS.items()]
        attacks = gr.CheckboxGroup(choices, value=["pgd"], label="Attacks", min_width=280)
        robust = gr.Button("Standard against robust")
    view = widget("sweep")
    with gr.Accordion("Images and attack settings", open=False):
        with gr.Row():
            data = page.set_picker()
            sizes = [("the smaller", "auto"), ("the images’", "native"), ("the model’s", "model")]
            resolution = gr.Radio(sizes, value="auto", label="Attack at which resolution")
            thorough = gr.Checkbox(label="Thorough", info="At least 50 steps and 3 restarts.")
        with gr.Row():
            usual = AttackSettings()
            values = (20, usual.steps, usual.step_size, usual.restarts, usual.seed)
            numbers = [
                gr.Number(value, label=label, min_width=120)
                for label, value in zip(RANGES, values, strict=True)
            ]
    with gr.Row(elem_classes="controls"):
        labels = gr.Textbox(LABELS, label="Labels for the shared photo", max_lines=6, scale=2)
        become = gr.Textbox(label="Make it become", placeholder="anything wrong", max_lines=1)

    controls = [models, attacks, data, resolution, thorough, *numbers]
    page.serve(
        tab, sweep, controls, Pace.SET, shown_in=view, uses_photo=False, gpu_seconds=_gpu_seconds
    )
    page.serve(tab, closeup, [labels, become, data, resolution], Pace.PHOTO)
    page.presets[models] = pair = ["cifar10-vit", "cifar10-vit-robust"]
    robust.click(lambda: pair, outputs=models, **UNLISTED)


def sweep(ask: Ask, names: list[str], kinds: list[str], source: str, *settings: Any) -> Work:
    if not names or not kinds:
        raise InputError("Choose at least one model and one attack.")
    images, chosen = _read_settings(ask.reads(source), *settings)
    board = _Board(images)
    for kind, name in product(sorted(kinds, key=list(ATTACKS).index), names):
        try:
            ref = yield from ask.load(name, "zero-shot")
            yield Working(f"Preparing {ref.title}")
            plan = plan_attack(as_image_model(ref.load()), images, replace(chosen, attack=kind))
        except InputError as error:  # the other models' curves are still worth having
            ask.notices.append(str(error))
            continue
        yield from board.follow(plan, name, ask)
    if not board.series:
        raise InputError(ask.notices.pop())


def closeup(ask: Ask, labels: str, become: str, source: str, resolution: str) -> Work:
    if "model" not in ask.choice:
        return
    ref = yield from ask.load(ask.choice["model"], "zero-shot")
    yield Working("Preparing the image")
    image, truth = ask.photo.image, None
    if name := ask.choice.get("image"):
        images = ask.open_set(source)
        example = next((e for e in images.examples if e.name == name), None)
        if example is None:
            return
        ref, image = matched_to(ref, images), to_image(example.open())
        truth = outputs_of(as_image_model(ref.load()), images)[example.label]
    elif isinstance(as_image_model(ref.load()), ZeroShot):
        ref = ref.labelled(typed_labels(labels))
    shown = None
    for result in attack_photo(
        as_image_model(ref.load()),
        image,
        truth=truth,
        become=become.strip(),
        first=ask.choice["rung"],
        resolution=_resolution(resolution) if name else None,
    ):
        done = sum(frame is not None for frame in result.frames) / len(EPSILONS)
        task = "Running PGD at each rung" if done < 1 else "Making a file that keeps the attack"
        yield None if result is shown else Working(task, done, result)
        shown = result


def _gpu_seconds(names: list[str], kinds: list[str], *settings: Any) -> int:
    """An allowance for the steps that the sweeps may take, on top of starting and loading."""
    _, _, thorough, images, steps, _, restarts, _ = settings
    effort = (steps or 0) * (1 + (restarts or 0))
    if thorough:
        effort = max(effort, THOROUGH["steps"] * (1 + THOROUGH["restarts"]))
    gradients = len(names or ()) * len(kinds or ()) * (images or 0) * effort * RUNGS_TRIED
    return 15 + max(0, round(gradients / GPU_GRADIENTS_A_SECOND))


def _resolution(choice: Any) -> Resolution | None:
    return None if choice == "auto" else choice


def _read_settings(
    source: str, resolution: str, thorough: bool, *numbers: float | None
) -> tuple[LabelledSet, AttackSettings]:
    checked = []
    for (label, (least, most)), number in zip(RANGES.items(), numbers, strict=True):
        if number is None or not least <= number <= most:
            raise InputError(f'"{label}" must be from {least:,} to {most:,}.')
        checked.append(number)
    limit, steps, step_size, restarts, seed = checked
    chosen = AttackSettings(
        resolution=_resolution(resolution),
        steps=int(steps),
        step_size=float(step_size),
        restarts=int(restarts),
        seed=int(seed),
    )
    chosen = replace(chosen, **THOROUGH) if thorough else chosen
    return open_set(source).sample(int(limit), seed=chosen.seed), chosen


class _Board:
    """The curves of one request, and the gallery that they share."""

    def __init__(self, images: LabelledSet) -> None:
        self.images = images
        self.series: list[dict[str, Any]] = []
        self.gallery: list[dict[str, Any]] = []

    def follow(self, plan: Plan, choice: str, ask: Ask) -> Generator[Working | None, None, None]:
        if not self.gallery:
            self.gallery = [
                {"name": item.name, "image": encode(_thumbnail(plan.image(item)))}
                for item in plan.items[:GALLERY]
            ]
        labels = plan.model.labels
        self.series.append({"choice": choice})
        drawn = 0.0
        for found in cached_attack(plan):
            if time.monotonic() - drawn < REDRAW_SECONDS:
                yield None
            else:
                yield self._update(plan, found, labels)
                drawn = time.monotonic()
        ask.notices.extend([*plan.model.notices, *set_warnings(plan, found)])
        yield self._update(plan, found, labels)

    def _update(self, plan: Plan, found: Sweep, labels: tuple[str, ...]) -> Working:
        attack, outcomes, done = plan.settings.attack, found.outcomes, found.done
        self.series[-1] |= {
            "model": plan.model.name,
            "attack": ATTACKS[attack],
            "resolution": plan.resolution,
            "count": len(outcomes),
            "curve": robustness_curve(outcomes, EPSILONS),
            "images": [
                {
                    "label": labels[outcome.target],
                    # For each rung: true while right, the wrong label once broken, else null.
                    "seen": [
                        None if p is None else p == outcome.target or labels[p]
                        for p in outcome.predictions
                    ],
                }
                for outcome in outcomes[:GALLERY]
            ],
            "gradients": sum(outcome.gradients for outcome in outcomes),
            "seconds": found.seconds,
            "cached": found.cached,
            "checks": run_checks(outcomes, plan.settings) if done == 1 else [],
        }
        board = {"epsilons": EPSILONS, "gallery": self.gallery, "series": self.series}
        task = f"{ATTACKS[attack]} on {plan.model.name}"
        return Working(task, done, board | {"caveat": UPPER_BOUND})


def _thumbnail(image: Image.Image) -> Image.Image:
    image.thumbnail((96, 96))
    return image
