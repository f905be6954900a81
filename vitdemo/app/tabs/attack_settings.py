"""The Attack tab's settings: their boxes, and the plan that they make for a model."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import gradio as gr

from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.replies import Progress
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.settings import FINE, THOROUGH, AttackSettings, Resolution, stops
from vitdemo.data.places import BUNDLED_200
from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel
from vitdemo.models.hardware import cost_of
from vitdemo.views.robustness import MAX_TILES, tile_count

FEWEST_IMAGES = 10
CPU_BUDGET = 2e11  # in the unit of `cost_of`: a sweep of some seconds on two cores
EPSILONS_TRIED, GPU_GRADIENTS_A_SECOND = 2, 500  # cautious estimates, for asking ZeroGPU for time
# Each number's box, its least and its most. They are checked here, where that can be explained.
NUMBERS = {
    "limit": ("Images", 1, 10_000),
    "steps": ("Steps per epsilon", 1, 200),
    "step_size": ("First step, in epsilons", 0.01, 2),
    "restarts": ("Restarts", 0, 10),
    "seed": ("Seed", 0, 2**31),
}


def settings_boxes(page: Page) -> dict[str, Any]:
    """An empty box is the default, as a flag that is absent from a command."""
    hints = vars(AttackSettings()) | {"limit": "as many as are quick"}
    hints["restarts"] = f"0, or {THOROUGH['restarts']} if thorough"
    with gr.Accordion("Images and attack settings", open=False):
        with gr.Row():
            data = page.set_picker(BUNDLED_200)
            sizes = [("the smaller", "auto"), ("the images’", "native"), ("the model’s", "model")]
            resolution = gr.Radio(sizes, value="auto", label="Attack at which resolution")
            effort = "Also aims at each rival, and searches without gradients."
            thorough = gr.Checkbox(label="Thorough", info=effort)
        with gr.Row():
            numbers = {
                name: gr.Textbox(
                    label=label, placeholder=str(hints[name]), max_lines=1, min_width=120
                )
                for name, (label, *_) in NUMBERS.items()
            }
    return {"data": data, "resolution": resolution, "thorough": thorough} | numbers


@dataclass(frozen=True)
class Options:
    data: str
    limit: int | None
    settings: AttackSettings

    @classmethod
    def read(
        cls,
        *,
        data: str,
        norm: str,
        resolution: Resolution | Literal["auto"],
        thorough: bool,
        **typed: str,
    ) -> Self:
        numbers = {name: _checked(name, text) for name, text in typed.items() if text.strip()}
        limit = numbers.pop("limit", None)
        settings = AttackSettings.of(
            thorough=thorough,
            norm=norm,
            epsilons=stops(norm, FINE),
            resolution=None if resolution == "auto" else resolution,
            **numbers,
        )
        return cls(data, None if limit is None else int(limit), settings)

    def count_for(self, model: ImageModel) -> int:
        quick = CPU_BUDGET / cost_of(model) if model.device.type == "cpu" else MAX_TILES
        return self.limit or int(min(max(quick, FEWEST_IMAGES), MAX_TILES))

    def plan(
        self, context: Context, name: str, attack: str
    ) -> Generator[Progress[Any], None, Plan]:
        """The same for the curve and for a close-up, so that both come of one search."""
        model = yield from context.image_model(name, "zero-shot")
        yield Progress(f"Preparing {model.name}")
        images = context.open_set(self.data)
        if self.limit and self.limit > len(images):
            context.notices.append(f"The set has only {len(images):,} images, not {self.limit:,}.")
        sample = images.sample(self.count_for(model), seed=self.settings.seed)
        plan = plan_attack(model, sample, replace(self.settings, attack=attack))
        return replace(plan, kept=tile_count(plan))


def norm_picker() -> gr.Radio:
    return gr.Radio(
        [(norm.title, name) for name, norm in NORMS.items()], value="linf", label="Norm"
    )


def gpu_seconds(
    *, models: list[str], attacks: list[str], choice: object = None, **values: Any
) -> int:
    """An allowance for the steps that the sweeps may take, on top of starting and loading."""
    try:
        options = Options.read(**values)
    except InputError:  # which the work will report
        return 15
    settings = options.settings
    steps = settings.steps * (1 + settings.restarts + settings.target_classes) * EPSILONS_TRIED
    gradients = len(models or ()) * len(attacks or ()) * (options.limit or MAX_TILES) * steps
    return 15 + round(gradients / GPU_GRADIENTS_A_SECOND)


def _checked(name: str, typed: str) -> float:
    label, least, most = NUMBERS[name]
    with suppress(ValueError):
        if least <= (number := float(typed)) <= most:
            return number if isinstance(least, float) else int(number)
    raise InputError(f'"{label}" must be from {least:,} to {most:,}.')
