"""What the verbs take: a model, images or a set, each in any of its forms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor, nn

from vitdemo.api.models import ModelRef, as_image_model, matched_to, reference
from vitdemo.data.images import Picture, open_image, size_of
from vitdemo.data.labelled import FileExample, LabelledSet, Splits, chosen_split, splits_of
from vitdemo.data.places import images_under, locate
from vitdemo.data.reader import Reader, skip_warnings
from vitdemo.data.tensors import InMemory, as_picture, memory_set
from vitdemo.errors import InputError, check_range
from vitdemo.models.adjusting import labelled
from vitdemo.models.base import ImageModel, Model
from vitdemo.models.catalog import Kind
from vitdemo.models.classes import for_classes
from vitdemo.models.options import ModelKeywords, ModelOptions, files_among
from vitdemo.models.wrapping import Unsized
from vitdemo.notices import announce

AnyModel = str | Path | nn.Module | None  # None is the default of its kind
AnyImage = str | Path | Image.Image | Tensor
AnyData = str | Path | InMemory


def any_model(
    model: AnyModel, kind: Kind, keywords: ModelKeywords, images: Iterable[Picture] = ()
) -> Model:
    """The first of the `images` gives its size to a wrapped module that has none."""
    if model is None or isinstance(model, str | Path):
        return reference(model, kind, keywords).load()
    if isinstance(model, Unsized) and (first := next(iter(images), None)) is not None:
        model = model.at(size_of(first))
    if not isinstance(model, Model):
        raise InputError(
            f"A model is a name, a path, or what load or wrap gave, not a {type(model).__name__}. "
            "For a module, call vitdemo.wrap(module, labels=..., size=..., mean=..., std=...)."
        )
    options = ModelOptions.of(**keywords)
    if fixed := sorted(options.without("labels", "template").given):
        raise InputError(f"{model.name} is loaded already. Give {fixed[0]}= to load or wrap.")
    return labelled(model, options.labels, options.template, files_among(keywords))


def model_for_set(
    model: AnyModel, kind: Kind, keywords: ModelKeywords, data: LabelledSet
) -> ImageModel:
    """With the set's classes matched to its outputs. What was assumed is said."""
    images = (image for _, image in Reader(data))
    matched = for_classes(as_image_model(any_model(model, kind, keywords, images)), data)
    announce(matched.notices)
    return matched


def operators_model(name: str | None, keywords: ModelKeywords, data: str | None) -> ModelRef | None:
    """The model that the app is started with, if any. It may take its labels from `data`."""
    if not (name or keywords.get("labels")):
        return None
    ref = reference(name, "classifier", keywords)
    model = ref.load()
    if name and data and isinstance(model, ImageModel):
        ref = matched_to(ref, any_set(data, None, None, 0))
    announce(ref.load().notices)
    return ref


@dataclass(frozen=True)
class InputImage:
    """Files are opened one at a time, since a folder of phone photos would fill memory."""

    image: Path | Picture
    name: str | None = None  # in a zip, whose unpacked copy is nobody's business

    @property
    def file(self) -> str | None:
        return self.name or (str(self.image) if isinstance(self.image, Path) else None)

    def open(self) -> Picture:
        return open_image(self.image) if isinstance(self.image, Path) else self.image


def any_images(images: AnyImage | Sequence[AnyImage]) -> list[InputImage]:
    """One image, a list of them, a batch, a folder or a zip."""
    is_batch = isinstance(images, Tensor | np.ndarray) and images.ndim == 4
    several = list(images) if is_batch or isinstance(images, list | tuple) else [images]  # type: ignore[arg-type]
    given = [each for image in several for each in _images_in(image)]
    if not given:
        raise InputError("Give at least one image.")
    given[0].open()  # a mistyped name should not have to wait for a model to load
    return given


def _images_in(given: Any) -> list[InputImage]:
    """In a folder, a file that cannot be read is passed over with a warning."""
    if not isinstance(given, str | Path):
        return [InputImage(as_picture(given))]
    path = Path(given).expanduser()
    if not (path.is_dir() or (path.is_file() and path.suffix.lower() == ".zip")):
        return [InputImage(path)]
    root = locate(path)
    files = (FileExample(f.relative_to(root).as_posix(), "", f) for f in sorted(images_under(root)))
    reader = Reader(LabelledSet(root, (), tuple(files)), needs_one=False)
    found = [
        InputImage(root / each.name, None if path.is_dir() else each.name) for each, _ in reader
    ]
    if not found:
        raise InputError(f"{path.name} holds no image that can be read.")
    announce(skip_warnings(reader.skipped))
    return found


def any_splits(data: AnyData) -> tuple[str, Splits]:
    """A set's name, and what opens each of its splits."""
    if isinstance(data, str | Path):
        return Path(data).resolve().name, splits_of(data)
    whole = memory_set(data)
    return "data in memory", {None: lambda: whole}


def any_set(data: AnyData, split: str | None, limit: int | None, seed: int) -> LabelledSet:
    check_range("limit", 1 if limit is None else limit, 1)
    title, splits = any_splits(data)
    return splits[chosen_split(title, splits, split)]().sample(limit, seed=seed)
