"""The menus of models and sets. Each also lists what the visitor has uploaded, trained or typed."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from vitdemo.api.models import kind_of
from vitdemo.app.serving.context import DEFAULT, OPERATORS_SET, OWN, Context
from vitdemo.app.serving.visit import Visit, as_hers
from vitdemo.app.wiring import ALL_AT_ONCE, UNLISTED, relayed
from vitdemo.data.places import BUNDLED, BUNDLED_200, CIFAR10_TEST
from vitdemo.models import catalog

Choices = list[tuple[str, str]]  # a title and a value for each entry of a menu
Updates = dict[Any, dict[str, Any]]  # by component, as a listener may return them
SETS = [
    ("20 CIFAR-10 images", BUNDLED),
    ("200 CIFAR-10 images", BUNDLED_200),
    ("CIFAR-10 test set", CIFAR10_TEST),
]


class Pickers:
    def __init__(self, usual: Context, visit: gr.State) -> None:
        self._usual, self._visit = usual, visit
        self._her_choices: dict[gr.Dropdown, Callable[[Visit], Choices]] = {}
        self._kinds: dict[gr.Dropdown, tuple[catalog.Kind, ...]] = {}  # of each model picker
        self._leading: list[gr.Dropdown] = []  # a tab's first model, which turns to hers
        self._sets: list[gr.Dropdown] = []
        self._groups: list[set[gr.Dropdown]] = []  # the pickers of each view that has a set

    @property
    def all(self) -> list[gr.Dropdown]:
        return list(self._her_choices)

    @property
    def starts_on_own_set(self) -> bool:
        """Only beside the operator's model, which knows that set's classes."""
        return bool(self._usual.operators_set and self._usual.own)

    def of_models(
        self,
        *kinds: catalog.Kind,
        usual: str | list[str] = DEFAULT,
        own: bool = True,
        **options: Any,
    ) -> gr.Dropdown:
        """With `own`, it starts on the operator's model, if that is of one of the `kinds`."""
        choices = [(f"default {kinds[0]}", DEFAULT)]
        choices += [(name, name) for name in catalog.names(*kinds)]
        is_many, value = isinstance(usual, list), usual
        if self._usual.own:
            choices.append((OWN, OWN))
            if own and kind_of(self._usual.own.load()) in kinds:
                value = [OWN] if is_many else OWN
        picker = gr.Dropdown(
            choices,
            value=value,
            multiselect=is_many,
            allow_custom_value=self._usual.local,
            interactive=True,
            **{"label": "Model", "elem_classes": None if is_many else "model"} | options,
        )
        self._kinds[picker] = kinds
        if own and "classifier" in kinds:
            self._leading.append(picker)
        return self.add(picker, partial(_her_models, kinds))

    def of_sets(self, usual: str = BUNDLED, built_in: Choices = SETS) -> gr.Dropdown:
        choices = list(built_in)
        if folder := self._usual.operators_set:
            choices.append((Path(folder).resolve().name, OPERATORS_SET))
        picker = gr.Dropdown(
            choices,
            value=OPERATORS_SET if self.starts_on_own_set else usual,
            label="Set, or its path" if self._usual.local else "Set",
            allow_custom_value=self._usual.local,
            interactive=True,
        )
        self._sets.append(picker)
        return self.add(picker, lambda visit: [(value, value) for value in visit.sets])

    def set_upload(self, picker: gr.Dropdown, **options: Any) -> gr.File:
        """A zip that is put here joins every picker of sets, and `picker` turns to it."""
        upload = gr.File(label="Your images: a zip of class folders", **options)

        def keep(visit: Visit, file: str) -> dict[str, Any]:
            path = Path(file)
            value = as_hers(path.name)
            if visit.sets.get(value, path) != path:  # another zip of the same name
                value = as_hers(f"{path.name}, {len(visit.sets) + 1}")
            visit.sets[value] = path
            return gr.update(choices=self.choices(picker, visit), value=value)

        upload.upload(keep, [self._visit, upload], picker, **UNLISTED)
        return upload

    def add(self, picker: gr.Dropdown, her_choices: Callable[[Visit], Choices]) -> gr.Dropdown:
        self._her_choices[picker] = her_choices
        return picker

    def work_together(self, controls: Iterable[Any]) -> None:
        """Notes the controls of one view, so that a model among them can bring its set along."""
        group = {control for control in controls if control in self._her_choices}
        if group.intersection(self._sets) and group not in self._groups:
            self._groups.append(group)

    def her_choices(self, control: Any, visit: Visit) -> Choices:
        return self._her_choices[control](visit) if control in self._her_choices else []

    def choices(self, picker: gr.Dropdown, visit: Visit) -> Choices:
        return [*picker.choices, *self.her_choices(picker, visit)]

    def listen(self, triggers: list[Any]) -> None:
        """Once every picker is built. At these events the menus are brought up to date."""
        relayed(triggers).then(self.listed, self._visit, self.all, **ALL_AT_ONCE, **UNLISTED)
        for group in self._groups:
            for picker in group.intersection(self._leading):
                bring = partial(self._bring_set, group - {picker})
                relayed([picker.input]).then(bring, [self._visit, picker], self.all, **UNLISTED)

    def listed(self, visit: Visit) -> Updates:
        """For the pickers whose menus lack something that she has brought since."""
        updates: Updates = {}
        for picker, her_choices in self._her_choices.items():
            hers = her_choices(visit)
            if hers != visit.offered.get(id(picker), []):
                visit.offered[id(picker)] = hers
                updates[picker] = gr.update(choices=[*picker.choices, *hers])
        return updates or gr.skip()

    def turn_to(self, model: str, visit: Visit) -> Updates:
        """Makes `model`, with its set, the one that the tabs show."""
        values: dict[gr.Dropdown, Any] = {}
        for group in self._groups:
            if group.intersection(self._leading):
                values |= self._beside(model, group, visit)
        values |= dict.fromkeys(self._leading, model)
        return self._set_to(values, visit)

    def _bring_set(self, others: set[gr.Dropdown], visit: Visit, picked: Any) -> Updates:
        models = picked if isinstance(picked, list) else [picked]
        values = self._beside(models[-1], others, visit) if models else {}
        return self._set_to(values, visit) or gr.skip()

    def _beside(self, model: str, group: set[gr.Dropdown], visit: Visit) -> dict[gr.Dropdown, str]:
        """Her model's set, and a second model that knows that set's classes."""
        data = visit.models[model].data if model in visit.models else None
        if data is None:
            return {}
        values = dict.fromkeys(group.intersection(self._sets), data)
        rivals = [name for name, own in visit.models.items() if own.data == data and name != model]
        for picker in group.difference(self._sets, self._leading):
            if "zero-shot" in self._kinds.get(picker, ()):
                values[picker] = rivals[-1] if rivals else DEFAULT
        return values

    def _set_to(self, values: dict[gr.Dropdown, str], visit: Visit) -> Updates:
        updates: Updates = {}
        for picker, value in values.items():
            choices = self.choices(picker, visit)
            if picker.allow_custom_value or value in dict(choices).values():
                picked = [value] if picker.multiselect else value
                updates[picker] = gr.update(choices=choices, value=picked)
        return updates


def _her_models(kinds: tuple[catalog.Kind, ...], visit: Visit) -> Choices:
    own = list(visit.models) if "classifier" in kinds else []
    typed = [name for name, kind in visit.typed_models.items() if kind in kinds]
    return [(value, value) for value in (*own, *typed)]
