"""The models that this process has loaded: each on first use, and once."""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache

from cachetools import LRUCache, cached

from vitdemo.errors import InputError, ModelUnavailable
from vitdemo.models.base import ImageModel
from vitdemo.models.captioner import Captioner
from vitdemo.models.catalog import DEFAULTS, Kind
from vitdemo.models.loading import Model, load, title_of, with_labels
from vitdemo.models.options import Given
from vitdemo.models.zero_shot import DEFAULT_TEMPLATE, ZeroShot

NOTHING_GIVEN = Given()
MOST_BYTES = 4_500_000_000  # of weights; beyond it, the model that was used longest ago goes


@dataclass(frozen=True)
class ModelRef:
    """A model by name: what a job takes in place of the model itself."""

    name: str
    device: str | None = None
    labels: tuple[str, ...] | None = None
    templates: tuple[str, ...] = (DEFAULT_TEMPLATE,)
    given: Given = NOTHING_GIVEN
    notices: tuple[str, ...] = ()  # that it stands in for a default, or took the set's class order

    @property
    def title(self) -> str:
        return title_of(self.name)

    def labelled(self, labels: tuple[str, ...]) -> "ModelRef":
        return replace(self, labels=labels)

    def noting(self, notice: str) -> "ModelRef":
        return self if notice in self.notices else replace(self, notices=(*self.notices, notice))


def choose(
    name: str | None, kind: Kind, device: str | None = None, given: Given = NOTHING_GIVEN
) -> ModelRef:
    """Loads the named model, or else the first default of its kind that can be had."""
    ref = replace(ModelRef(name, device) if name else _default(kind, device), given=given)
    _loaded(ref)
    return ref


def kind_of(ref: ModelRef) -> Kind:
    model = _loaded(ref)
    if isinstance(model, Captioner):
        return "captioner"
    return (
        "zero-shot" if isinstance(model, ZeroShot) else "classifier" if model.labels else "backbone"
    )


def notices_of(ref: ModelRef) -> tuple[str, ...]:
    """All that the user should be told about this model."""
    return ref.notices + (() if kind_of(ref) == "captioner" else image_model(ref).notices)


def image_model(ref: ModelRef) -> ImageModel:
    model = _loaded(ref)
    if not isinstance(model, ImageModel):
        raise InputError(
            f"{ref.title} is a captioner. This needs a classifier or a zero-shot model."
        )
    return model if ref.labels is None else with_labels(model, ref.labels, ref.templates)


def captioner(ref: ModelRef) -> Captioner:
    model = _loaded(ref)
    if not isinstance(model, Captioner):
        raise InputError(
            f"{ref.title} is not a captioner. Try {' or '.join(DEFAULTS['captioner'])}."
        )
    return model


@lru_cache
def _default(kind: Kind, device: str | None) -> ModelRef:
    first, second = DEFAULTS[kind]
    try:
        return choose(first, kind, device)
    except ModelUnavailable:
        notice = f"The default, {first}, could not be downloaded, so {second} stands in."
        return choose(second, kind, device).noting(notice)


def _loaded(ref: ModelRef) -> Model:
    return _load(ref.name, ref.device, ref.given)


def _weight(model: Model) -> int:
    """Its bytes. A model counts for enough to bound their number, and for no more than fits."""
    parts = [model, model.text.encoder] if isinstance(model, ZeroShot) else [model]
    size = sum(tensor.nbytes for part in parts for tensor in part.parameters())
    return min(max(size, MOST_BYTES // 50), MOST_BYTES)


@cached(LRUCache(MOST_BYTES, getsizeof=_weight), condition=threading.Condition())
def _load(name: str, device: str | None, given: Given) -> Model:
    return load(name, device=device, **vars(given))
