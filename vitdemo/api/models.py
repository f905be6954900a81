"""Models by name: each is loaded on first use, and kept until its files change."""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import torch
from cachetools import LRUCache, cached

from vitdemo.caller import setting
from vitdemo.data.labelled import LabelledSet
from vitdemo.errors import InputError, ModelUnavailable, first_line
from vitdemo.models.adjusting import labelled
from vitdemo.models.base import ImageModel, Model
from vitdemo.models.captioner import Captioner
from vitdemo.models.catalog import DEFAULTS, PAGE_STAND_INS, Kind, at_hand, names
from vitdemo.models.classes import for_classes
from vitdemo.models.hardware import pick_device
from vitdemo.models.loading import file_stamp, load, title_of
from vitdemo.models.options import NO_OPTIONS, ModelKeywords, ModelOptions, files_among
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
    called: str | None = None  # in place of a path that visitors should not see
    files: tuple[Path, ...] = ()  # that its options name, such as its labels

    @property
    def title(self) -> str:
        return self.called or title_of(self.name)

    def labelled(self, labels: tuple[str, ...]) -> "ModelRef":
        return replace(self, labels=labels)

    def load(self) -> Model:
        options, stamps = self.options, [file_stamp(self.name)]
        if options.code:
            stamps.append(file_stamp(options.code[0]))
            # The number of labels may be what tells its logits from its other outputs.
            options = options.over(ModelOptions.of(labels=self.labels))
        model = _load(self.name, self.device, options, tuple(stamps))
        model = labelled(model, self.labels, self.templates, self.files)
        if self.notices or self.called:
            model = model.with_notice(*self.notices)  # a copy
            model.name = self.called or model.name
        return model


def reference(name: str | Path | None, kind: Kind, keywords: ModelKeywords) -> ModelRef:
    """Loads the named model. With labels and no name, the default is a zero-shot model."""
    options = ModelOptions.of(**keywords)
    kind = kind if options.labels is None else "zero-shot"
    ref = replace(
        ModelRef(str(name), options.device) if name else _default(kind, options.device, False),
        labels=options.labels,
        templates=options.template,
        options=options.without("device", "labels", "template"),
        files=files_among(keywords),
    )
    ref.load()
    return ref


def choose(
    name: str | None,
    kind: Kind,
    device: str | None = None,
    options: ModelOptions = NO_OPTIONS,
    *,
    for_page: bool = False,
) -> ModelRef:
    """Loads the named model, or else the first default of its kind that can be had."""
    ref = ModelRef(name, device) if name else _default(kind, device, for_page)
    ref = replace(ref, options=options)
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


def forget(place: Path) -> None:
    """Unloads the models whose files lie, or lay, at or under this path."""
    with _load.cache_condition:  # type: ignore[union-attr]
        loaded = _load.cache  # type: ignore[attr-defined]
        for key in [key for key in loaded if Path(key[0]).is_relative_to(place)]:
            del loaded[key]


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
def _default(kind: Kind, device: str | None, for_page: bool) -> ModelRef:
    pick_device(device)  # a wrong device is no reason to try another model
    candidates = list(DEFAULTS[kind])
    if for_page and kind in PAGE_STAND_INS:
        candidates.append(PAGE_STAND_INS[kind])
    errors: list[InputError] = []
    for name in candidates:
        try:
            ref = choose(name, kind, device)
        except InputError as error:
            errors.append(error)
            continue
        if not errors:
            return ref
        sentence = f"The default, {candidates[0]}, {_failure(errors[0])}, so {name} stands in."
        return replace(ref, notices=(Notice(About.STAND_IN, sentence),))

    kinds: list[Kind] = ["classifier", "backbone"] if kind == "backbone" else [kind]
    others = [name for name in names(*kinds) if name not in candidates and at_hand(name)]
    advice = f"Give {setting('model')} a model of your own"
    if others:
        advice += f", or one that is at hand and knows your classes: {', '.join(others)}"
    raise ModelUnavailable(
        f"The default, {candidates[0]}, {_failure(errors[0])}, and no model that does the same "
        f"job can be had. {advice}."
    ) from errors[0]


def _failure(error: InputError) -> str:
    if isinstance(error, ModelUnavailable):
        return "could not be downloaded"
    return f"could not be used ({first_line(error)})"


def _room_of(weights: torch.Tensor) -> int:
    """On a small card, weights count for more, so that they fill at most half of it."""
    if not weights.is_cuda:
        return weights.nbytes
    card = torch.cuda.get_device_properties(weights.device).total_memory
    return int(weights.nbytes * max(1, 2 * MAX_BYTES / card))


def _bytes_of(model: Model) -> int:
    """Even a tiny model counts for some, which bounds their number. A huge one still has to fit."""
    parts = [model, model.text.encoder] if isinstance(model, ZeroShot) else [model]
    size = sum(_room_of(tensor) for part in parts for tensor in part.parameters())
    return min(max(size, MAX_BYTES // 50), MAX_BYTES)


@cached(LRUCache(MAX_BYTES, getsizeof=_bytes_of), condition=threading.Condition())
def _load(name: str, device: str | None, options: ModelOptions, _stamp: object) -> Model:
    return load(name, device=device, **options.given)
