"""The Attack tab's settings: their boxes, and the plan that they make for a model."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import gradio as gr

from vitdemo.api.cache import key_of
from vitdemo.app.page import Page
from vitdemo.app.serving.context import DEFAULT
from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.defences import DEFENCES
from vitdemo.attacks.epsilons import FINE, stops
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.settings import THOROUGH, AttackSettings, Resolution
from vitdemo.data.labelled import LabelledSet
from vitdemo.data.places import BUNDLED_200
from vitdemo.errors import InputError
from vitdemo.evaluation.set_classes import shared_classes
from vitdemo.models.base import ImageModel
from vitdemo.models.catalog import CATALOG
from vitdemo.models.classes import for_classes
from vitdemo.models.hardware import cost_of
from vitdemo.views.robustness import MAX_TILES, CurveChoice, tile_count

NO_DEFENCE = "none"
# On a CPU a curve grows by as many images at a time as take about a second, within these bounds.
SMALLEST_PART, LARGEST_PART = 4, 20
PART_COST = 4e10  # in the unit of `cost_of`
GPU_PART = 100
# Each number's box, its least and its most. They are checked here, where that can be explained.
NUMBERS = {
    "limit": ("Images", 1, 10_000),
    "steps": ("Steps per epsilon", 1, 200),
    "step_size": ("First step, in epsilons", 0.01, 2),
    "restarts": ("Restarts", 0, 10),
    "seed": ("Seed", 0, 2**31),
}


def defence_picker() -> gr.Dropdown:
    choices = [("None", NO_DEFENCE)]
    for name, kind in DEFENCES.items():
        title = kind.title.format(kind.usual)
        choices.append((title[0].upper() + title[1:], f"{name}:{kind.usual:g}"))
    return gr.Dropdown(choices, value=NO_DEFENCE, label="Defence", filterable=False)


def settings_boxes(page: Page) -> dict[str, Any]:
    """An empty box is the default, as a flag that is absent from a command."""
    hints = vars(AttackSettings()) | {"limit": MAX_TILES}
    hints["restarts"] = f"0, or {THOROUGH['restarts']} if thorough"
    with gr.Row():
        data = page.set_picker(BUNDLED_200)
        norms = [(norm.title, name) for name, norm in NORMS.items()]
        norm = gr.Radio(norms, value="linf", label="Norm")
        sizes = [("the smaller", "auto"), ("the images’", "native"), ("the model’s", "model")]
        resolution = gr.Radio(sizes, value="auto", label="Attack at which resolution")
        effort = "Adds restarts, attacks aimed at other classes, and a search without gradients."
        thorough = gr.Checkbox(label="Thorough", info=effort)
    with gr.Row():
        numbers = {
            name: gr.Textbox(label=label, placeholder=str(hints[name]), max_lines=1, min_width=120)
            for name, (label, *_) in NUMBERS.items()
        }
    return {"data": data, "norm": norm, "resolution": resolution, "thorough": thorough} | numbers


@dataclass(frozen=True)
class Options:
    """The values of the tab's controls."""

    models: tuple[str, ...]  # as the picker names them
    curves: tuple[CurveChoice, ...]  # those of each model. The card opens on the first
    defence: str | None
    data: str
    limit: int | None
    settings: AttackSettings  # with no defence

    @classmethod
    def read(
        cls,
        *,
        models: list[str],
        attacks: list[str],
        defence: str,
        data: str,
        norm: str,
        resolution: Resolution | Literal["auto"],
        thorough: bool,
        **typed: str,
    ) -> Self:
        if not models or not attacks:
            raise InputError("Choose at least one model and one attack.")
        numbers = {name: _checked(name, text) for name, text in typed.items() if text.strip()}
        limit = numbers.pop("limit", None)
        settings = AttackSettings.of(
            thorough=thorough,
            norm=norm,
            epsilons=stops(norm, FINE),
            resolution=None if resolution == "auto" else resolution,
            **numbers,
        )
        has_defence = defence != NO_DEFENCE
        curves = [
            CurveChoice(attack, defended)
            for attack in ATTACKS
            if attack in attacks
            for defended in ((True, False) if has_defence else (False,))
        ]
        return cls(
            models=tuple(models),
            curves=tuple(curves),
            defence=defence if has_defence else None,
            data=data,
            limit=None if limit is None else int(limit),
            settings=settings,
        )

    def settings_for(self, model: ImageModel, curve: CurveChoice) -> AttackSettings:
        """A defence or a random model makes each epsilon costly, so those get ten and not 73."""
        defence = self.defence if curve.defended else None
        settings = replace(self.settings, attack=curve.attack, defence=defence)
        if defence or model.random:
            return replace(settings, epsilons=stops(settings.norm))
        return settings

    def sample(
        self, whole: LabelledSet, *models: ImageModel, usual: int = MAX_TILES
    ) -> LabelledSet:
        """In an order in which the first so many are always a fair sample too."""
        known = shared_classes(whole, *(for_classes(model, whole) for model in models))
        shuffled = known.shuffled(self.settings.seed)
        return shuffled.only(shuffled.examples[: self.limit or usual])

    def plan(self, model: ImageModel, whole: LabelledSet, curve: CurveChoice) -> Plan:
        """The same for a curve and for its close-ups, so that both come of one sweep."""
        plan = plan_attack(model, self.sample(whole, model), self.settings_for(model, curve))
        return replace(plan, kept=tile_count(plan))

    def key(self, curve: CurveChoice) -> str:
        """Changes with every control that shapes this curve."""
        defence = self.defence if curve.defended else None
        return key_of((self.data, self.limit, self.settings, curve.attack, defence))[:16]


def public_name(name: str) -> str:
    """How the card and its links name a picker's value, which may be a path."""
    return name if name == DEFAULT or name in CATALOG else f"own-{key_of(name)[:6]}"


def part_size(plan: Plan) -> int:
    if plan.model.device.type != "cpu":
        return GPU_PART
    size = min(max(int(PART_COST / cost_of(plan.model)), SMALLEST_PART), LARGEST_PART)
    return size // 2 if plan.defence or plan.random else size  # these take many more steps


def _checked(name: str, typed: str) -> float:
    label, least, most = NUMBERS[name]
    with suppress(ValueError):
        if least <= (number := float(typed)) <= most:
            return number if isinstance(least, float) else int(number)
    raise InputError(f'"{label}" must be from {least:,} to {most:,}.')
