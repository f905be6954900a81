"""What the verbs take: a model, images or a set, each in any of its forms."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor, nn

from vitdemo.api.models import ModelRef, as_image_model, matched_to, reference
from vitdemo.data.depth import SharedRange, Values
from vitdemo.data.images import Picture, open_image
from vitdemo.data.in_memory import InMemory, memory_splits
from vitdemo.data.labelled import FileExample, LabelledSet, Splits, chosen_split, splits_of
from vitdemo.data.places import images_under, locate
from vitdemo.data.reader import Reader, skip_warnings
from vitdemo.data.tensors import as_picture, deep_values_in
from vitdemo.errors import InputError, check_range
from vitdemo.models.adjusting import labelled
from vitdemo.models.base import ImageModel, Model
from vitdemo.models.catalog import Kind
from vitdemo.models.classes import for_classes
from vitdemo.models.options import ModelKeywords, ModelOptions, files_among
from vitdemo.models.wrapping import Unsized
from vitdemo.notices import Notice, announce

AnyModel = str | Path | nn.Module | None  # None is the default of its kind
AnyImage = str | Path | Image.Image | Tensor | Values
AnyData = str | Path | InMemory


def any_model(
    model: AnyModel, kind: Kind, keywords: ModelKeywords, images: Iterable[Picture] = ()
) -> Model:
    """The `images` give their size to a wrapped module that has none."""
    if model is None or isinstance(model, str | Path):
        return reference(model, kind, keywords).load()
    if isinstance(model, Unsized):
        model = model.for_images(images)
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
    among: SharedRange = field(default_factory=SharedRange)  # the images that were given with it
    skipped: tuple[str, ...] = ()  # the files of its folder that cannot be read

    @property
    def file(self) -> str | None:
        return self.name or (str(self.image) if isinstance(self.image, Path) else None)

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.image,) if isinstance(self.image, Path) else ()

    def open(self) -> Picture:
        if isinstance(self.image, Path):
            return open_image(self.image, among=self.among)
        return self.image


def any_images(images: AnyImage | Sequence[AnyImage]) -> list[InputImage]:
    """One image, a list of them, a batch, a folder or a zip."""
    is_batch = isinstance(images, Tensor | np.ndarray) and images.ndim == 4
    several = list(images) if is_batch or isinstance(images, list | tuple) else [images]  # type: ignore[arg-type]
    among = SharedRange(partial(_deep_values, several))
    given = [each for image in several for each in _images_in(image, among)]
    if not given:
        raise InputError("Give at least one image.")
    given[0].open()  # a mistyped name should not have to wait for a model to load
    return given


def image_notices(images: Sequence[InputImage]) -> list[Notice]:
    """On the files that were passed over, and on the range of those that have been opened."""
    by_folder = {id(each.skipped): each.skipped for each in images}
    skipped = tuple(file for files in by_folder.values() for file in files)
    of_range = images[0].among.notices if images else ()
    return [*skip_warnings(skipped), *of_range]


def _folder_of(given: Any) -> Path | None:
    if not isinstance(given, str | Path):
        return None
    path = Path(given).expanduser()
    is_zip = path.is_file() and path.suffix.lower() == ".zip"
    return locate(path) if is_zip or path.is_dir() else None


def _deep_values(several: Sequence[Any]) -> Iterator[Values]:
    for given in several:
        folder = _folder_of(given)
        yield from deep_values_in(images_under(folder) if folder else [given])


def _images_in(given: Any, among: SharedRange) -> list[InputImage]:
    """In a folder, a file that cannot be read is passed over."""
    if not isinstance(given, str | Path):
        return [InputImage(as_picture(given, among), among=among)]
    path = Path(given).expanduser()
    if not (root := _folder_of(path)):
        return [InputImage(path, among=among)]
    files = {file.relative_to(root).as_posix(): file for file in sorted(images_under(root))}
    examples = tuple(FileExample(name, "", file, among) for name, file in files.items())
    reader = Reader(LabelledSet(root, (), examples), needs_one=False)
    if not (names := [example.name for example, _ in reader]):
        raise InputError(f"{path.name} holds no image that can be read.")
    is_zip = path.is_file()
    return [InputImage(files[n], n if is_zip else None, among, reader.skipped) for n in names]


def any_splits(data: AnyData) -> tuple[str, Splits]:
    """A set's name, and what opens each of its splits."""
    if isinstance(data, str | Path):
        return Path(data).resolve().name, splits_of(data)
    return "data in memory", memory_splits(data)


def any_set(data: AnyData, split: str | None, limit: int | None, seed: int) -> LabelledSet:
    check_limit(limit)
    title, splits = any_splits(data)
    return splits[chosen_split(title, splits, split)]().sample(limit, seed=seed)


def check_limit(limit: int | None) -> None:
    if limit is not None:
        check_range("limit", limit, 1)
