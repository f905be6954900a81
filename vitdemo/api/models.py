"""Models by name: each is loaded on first use, and kept until its files change."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from cachetools import LRUCache, cached

from vitdemo.data.labelled import LabelledSet
from vitdemo.errors import InputError, ModelUnavailable
from vitdemo.models.base import ImageModel, Model
from vitdemo.models.captioner import Captioner
from vitdemo.models.catalog import DEFAULTS, Kind
from vitdemo.models.classes import for_classes
from vitdemo.models.loading import file_stamp, labelled, load, title_of
from vitdemo.models.options import NO_OPTIONS, ModelOptions
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.notices import About, Notice

MAX_BYTES = 4_500_000_000  # of weights; beyond it, the model that was used longest ago goes


@dataclass(frozen=True)
class ModelRef:
    """All that it takes to load a model again. Unlike the model, it can go to another process."""

    name: str
    device: str | None = None
    labels: tuple[str, ...] | None = None
    templates: tuple[str, ...] | None = None
    options: ModelOptions = NO_OPTIONS
    notices: tuple[Notice, ...] = ()  # such as that it stands in for a default
    called: str | None = None  # for a folder whose path is the server's own business

    @property
    def title(self) -> str:
        return self.called or title_of(self.name)

    def labelled(self, labels: tuple[str, ...]) -> "ModelRef":
        return replace(self, labels=labels)

    def load(self) -> Model:
        stamp = file_stamp(self.name), self.options.code and file_stamp(self.options.code[0])
        model = _load(self.name, self.device, self.options, stamp)
        model = labelled(model, self.labels, self.templates)
        if self.notices or self.called:
            model = model.with_notice(*self.notices)  # a copy
            model.name = self.called or model.name
        return model


def choose(
    name: str | None, kind: Kind, device: str | None = None, options: ModelOptions = NO_OPTIONS
) -> ModelRef:
    """Loads the named model, or else the first default of its kind that can be had."""
    ref = replace(ModelRef(name, device) if name else _default(kind, device), options=options)
    ref.load()
    return ref


def matched_to(ref: ModelRef, data: LabelledSet) -> ModelRef:
    """A reference that keeps what the model takes from this set: its classes, and the notice."""
    model = as_image_model(ref.load())
    matched = for_classes(model, data)
    assumed = tuple(notice for notice in matched.notices if notice not in model.notices)
    labels = ref.labels if matched.labels == model.labels else matched.labels
    return replace(ref, labels=labels, notices=ref.notices + assumed)


def keep_every_model() -> None:
    """Lifts the bound on the models that are loaded from now on."""
    _load.cache.getsizeof = lambda _: 0  # type: ignore[attr-defined]


def kind_of(model: Model) -> Kind:
    if isinstance(model, ZeroShot):
        return "zero-shot"
    if isinstance(model, ImageModel):
        return "classifier" if model.labels else "backbone"
    return "captioner"


def as_image_model(model: Model) -> ImageModel:
    if not isinstance(model, ImageModel):
        needed = "a classifier or a zero-shot model"
        raise InputError(f"{model.name} is a captioner. This needs {needed}.")
    return model


def as_captioner(model: Model) -> Captioner:
    if not isinstance(model, Captioner):
        usual = " or ".join(DEFAULTS["captioner"])
        raise InputError(f"{model.name} is not a captioner. Try {usual}.")
    return model


@lru_cache
def _default(kind: Kind, device: str | None) -> ModelRef:
    first, *stand_ins = DEFAULTS[kind]
    for name in (first, *stand_ins[:-1]):
        with suppress(ModelUnavailable):
            return _standing_in(choose(name, kind, device), first)
    return _standing_in(choose(stand_ins[-1], kind, device), first)


def _standing_in(ref: ModelRef, default: str) -> ModelRef:
    notice = f"The default, {default}, could not be downloaded, so {ref.name} stands in."
    return ref if ref.name == default else replace(ref, notices=(Notice(About.STAND_IN, notice),))


def _weight(model: Model) -> int:
    """Its bytes. A model counts for enough to bound their number, and for no more than fits."""
    parts = [model, model.text.encoder] if isinstance(model, ZeroShot) else [model]
    size = sum(tensor.nbytes for part in parts for tensor in part.parameters())
    return min(max(size, MAX_BYTES // 50), MAX_BYTES)


@cached(LRUCache(MAX_BYTES, getsizeof=_weight), condition=threading.Condition())
def _load(name: str, device: str | None, options: ModelOptions, _stamp: object) -> Model:
    return load(name, device=device, **vars(options))
