"""The models that this process has loaded: each on first use, and once."""

import threading
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache

from vitdemo.errors import InputError, ModelUnavailable
from vitdemo.models.base import ImageModel
from vitdemo.models.captioner import Captioner
from vitdemo.models.catalog import DEFAULTS, Kind
from vitdemo.models.loading import Model, load, with_labels
from vitdemo.models.zero_shot import DEFAULT_TEMPLATE

_loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


@dataclass(frozen=True)
class ModelRef:
    """A model by name: what a job takes in place of the model itself."""

    name: str
    device: str | None = None
    labels: tuple[str, ...] | None = None
    templates: tuple[str, ...] = (DEFAULT_TEMPLATE,)
    notice: str | None = None  # says so, when this model stands in for a default

    def labelled(self, labels: tuple[str, ...]) -> "ModelRef":
        return replace(self, labels=labels)


def choose(name: str | None, kind: Kind, device: str | None = None) -> ModelRef:
    """Loads the named model, or else the first default of its kind that can be had."""
    if name is None:
        return _default(kind, device)
    _loaded(name, device)
    return ModelRef(name, device)


def image_model(ref: ModelRef) -> ImageModel:
    model = _loaded(ref.name, ref.device)
    if not isinstance(model, ImageModel):
        raise InputError(
            f"{ref.name} is a captioner. This needs a classifier or a zero-shot model."
        )
    return model if ref.labels is None else with_labels(model, ref.labels, ref.templates)


def is_captioner(name: str, device: str | None) -> bool:
    return isinstance(_loaded(name, device), Captioner)


def captioner(ref: ModelRef) -> Captioner:
    model = _loaded(ref.name, ref.device)
    if not isinstance(model, Captioner):
        raise InputError(
            f"{ref.name} is not a captioner. Try {' or '.join(DEFAULTS['captioner'])}."
        )
    return model


@lru_cache
def _default(kind: Kind, device: str | None) -> ModelRef:
    first, second = DEFAULTS[kind]
    try:
        return choose(first, kind, device)
    except ModelUnavailable:
        notice = f"The default, {first}, could not be downloaded, so {second} stands in."
        return replace(choose(second, kind, device), notice=notice)


def _loaded(name: str, device: str | None) -> Model:
    with _loading[name]:
        return _load(name, device)


@lru_cache(maxsize=8)
def _load(name: str, device: str | None) -> Model:
    return load(name, device=device)
