"""`fool`."""

import operator
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import torch

from vitdemo.api.fooling import Fooling, fool_captioner, fool_classifier
from vitdemo.api.inputs import (
    AnyImage,
    AnyModel,
    ModelKeywords,
    any_images,
    any_model,
    image_notices,
)
from vitdemo.api.models import as_image_model
from vitdemo.api.results import Result, about
from vitdemo.attacks.epsilons import epsilon_notices, parse_epsilons
from vitdemo.attacks.fooling.patch import Cell
from vitdemo.attacks.norms import LINF
from vitdemo.caller import setting
from vitdemo.errors import InputError
from vitdemo.models.captioner import Captioner
from vitdemo.models.randomness import same_draws
from vitdemo.notices import Notice, announce
from vitdemo.storage import claims, write_bytes


@dataclass(frozen=True)
class FooledImage(Fooling, Result):
    suffixes = (".png", ".json", ".html")
    file: str | None = field(kw_only=True)

    def __str__(self) -> str:
        return self.summary(self.model)

    def save(self, path: str | Path) -> Path:
        """A PNG is the attacked image itself, and no figure of it."""
        if Path(path).suffix.lower() != ".png":
            return super().save(path)
        path = self.check_path(path, self.inputs)
        write_bytes(path, self.png)
        return path

    def _message(self) -> object:
        return self.message


@claims("out")
@torch.inference_mode(False)
def fool(
    model: AnyModel,
    image: AnyImage,
    target: str | int | None = None,
    *,
    epsilon: float | str | None = None,
    patch: Sequence[int] | str | None = None,
    out: str | Path | None = None,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> FooledImage:
    """Changes one photo until the model says `target`: a class, or a captioner's sentence.

    With no target, any other answer will do. Every pixel may change by `epsilon` 255ths. Or else
    `patch`, a row and a column of the model's grid, may change freely, and nothing around it.
    """
    if epsilon is not None and patch is not None:
        raise InputError(f"Give {setting('epsilon')} or {setting('patch')}, and not both.")
    levels = None if epsilon is None else _whole_levels(epsilon)
    cell = None if patch is None else _cell(patch)
    given, *others = any_images(image)
    if others:
        raise InputError(f"fool takes one image, and got {1 + len(others)}.")
    if out:
        FooledImage.check_path(out, [given, model, keywords.get("labels")])
    photo = given.open()
    loaded = any_model(model, "classifier", keywords, [photo])
    known = (*loaded.notices, *image_notices([given]), *epsilon_notices(epsilon, LINF))
    announce(known)

    found: list[Notice] = []
    if not isinstance(loaded, Captioner):
        classifier = as_image_model(loaded)
        with same_draws(classifier.device, seed) if classifier.random else nullcontext():
            fooling, found = fool_classifier(classifier, photo, target, levels, cell, seed)
    elif cell:
        raise InputError(f"{setting('patch')} needs a classifier. {loaded.name} is a captioner.")
    else:
        fooling = fool_captioner(loaded, photo, target, levels)
    announce(found)

    settings = {"image": given.file, "target": target, "epsilon": levels, "patch": cell}
    result = FooledImage(
        **vars(fooling),
        file=given.file,
        **about(loaded, *known, *found, inputs=[given], seed=seed, **settings),
    )
    if out:
        result.save(out)
    return result


def _whole_levels(epsilon: float | str) -> int:
    _, largest, *more = parse_epsilons(epsilon, LINF)
    if more:
        raise InputError(f"fool takes one epsilon, and got {1 + len(more)}.")
    if largest < 1:
        raise InputError(
            f"A PNG cannot hold a change of {LINF.text(largest)}. {setting('epsilon')} is in "
            "255ths, and must be at least 1."
        )
    return int(largest)


def _cell(patch: Sequence[int] | str) -> Cell:
    with suppress(TypeError, ValueError):
        if isinstance(patch, str):
            patch = [int(number) for number in patch.strip("()[] ").split(",")]
        row, column = map(operator.index, patch)
        return row, column
    raise InputError(f'{setting("patch")} is a row and a column, as in 2,3, and not "{patch}".')
