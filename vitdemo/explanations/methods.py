"""Choosing and running a method from the catalog."""

from collections.abc import Iterator, Sequence
from importlib import import_module

import torch

from vitdemo.caller import setting
from vitdemo.errors import InputError
from vitdemo.explanations.catalog import DEFAULTS, METHODS, Need
from vitdemo.explanations.cells import Saliency, grid_of
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels
from vitdemo.models.zero_shot import ZeroShot

NEEDS_IN_WORDS: dict[Need, str] = {
    "attention": "global attention",
    "class": "classifier",
    "gradient": "gradient",
    "feature map": "grid of features",
    "text": "text encoder",
}


def _lacks(model: ImageModel, method: str) -> list[str]:
    has: dict[Need, bool] = {
        "attention": model.layout is not None,
        "class": bool(model.labels),
        "gradient": model.differentiable,
        "feature map": model.has_feature_map,
        "text": isinstance(model, ZeroShot) and model.reads_patches,
    }
    return [NEEDS_IN_WORDS[need] for need in METHODS[method].needs if not has[need]]


def method_names(given: str | Sequence[str]) -> list[str]:
    """From one name, a list of them, or names with commas between them. Each counts once."""
    text = given if isinstance(given, str) else ",".join(map(str, given))
    names = (name.strip() for name in text.split(","))
    return list(dict.fromkeys(name for name in names if name))


def usable_methods(model: ImageModel) -> list[str]:
    return [name for name in METHODS if not _lacks(model, name)]


def default_method(model: ImageModel) -> str:
    return next((name for name in DEFAULTS if not _lacks(model, name)), DEFAULTS[-1])


def cost(model: ImageModel, name: str) -> int:
    rows, columns = grid_of(model)
    return METHODS[name].passes or rows * columns


def check_methods(model: ImageModel, names: Sequence[str]) -> None:
    for name in names:
        if name not in METHODS:
            raise InputError(f'There is no method "{name}". Choose from {", ".join(METHODS)}.')
        if METHODS[name].needs_class:
            model.require_labels()
        if lacking := _lacks(model, name):
            usable = ", ".join(usable_methods(model)) or "none"
            raise InputError(
                f"{model.name} has no {lacking[0]}, which {name} needs. The methods that it can "
                f"use are {usable}."
            )


def check_target(model: ImageModel, names: Sequence[str]) -> None:
    """Refuses a class to explain where none of these methods would look at it."""
    if any(METHODS[name].needs_class for name in names):
        return
    model.require_labels()
    by_class = ", ".join(name for name in usable_methods(model) if METHODS[name].needs_class)
    raise InputError(
        f"The map of {' or '.join(names)} is the same for every class. Leave out "
        f"{setting('target')}, or choose a method that explains a class: {by_class}."
    )


@torch.inference_mode(False)  # which also lifts a caller's `no_grad`
def explain(
    model: ImageModel, pixels: Pixels, method: str, target: int, *, seed: int = 0
) -> Iterator[Saliency]:
    """Ever more complete maps of one image's evidence for `target`. The last is the result."""
    check_methods(model, [method])
    module = import_module(f"{__package__}.{METHODS[method].module}")
    yield from module.saliency(model.for_maps(), pixels.clone(), target, seed=seed)
