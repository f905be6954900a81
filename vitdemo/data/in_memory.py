"""Labelled sets that are in memory: arrays, torch's `Dataset` and `DataLoader`, Hugging Face's."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    Dataset,
    IterableDataset,
    Subset,
    default_collate,
)

from vitdemo.data.depth import SharedRange, Values
from vitdemo.data.images import Picture, digest_of
from vitdemo.data.labelled import Example, LabelledSet, Splits, labelled_splits, numbered_set
from vitdemo.data.places import split_in
from vitdemo.data.records import Label, as_label, label_fields
from vitdemo.data.tables import FILE_COLUMN, plain_header
from vitdemo.data.tensors import as_picture, deep_values_in, is_in_memory
from vitdemo.errors import InputError, first_line, some_of

Labels = Tensor | Values | Sequence[int] | Sequence[str]
InMemory = tuple[Any, Labels] | Dataset[Any] | DataLoader[Any] | Sequence[Any] | Mapping[str, Any]
IMAGE_FIELDS = ("pixelvalues", "pixels", "image", "img", "images", "x", *FILE_COLUMN)
READ_TWICE = 16  # items, to find out whether a dataset augments them


@dataclass(frozen=True, slots=True)
class DatasetExample(Example):
    items: Any = field(compare=False, repr=False)
    among: SharedRange | None = field(default=None, compare=False, repr=False)

    def open(self) -> Picture:
        try:
            return as_picture(_pair(self.items, int(self.name))[0], self.among)
        except OSError as error:
            raise InputError(f"Item {self.name} cannot be read: {first_line(error)}.") from error


def memory_set(data: Any) -> LabelledSet:
    return memory_splits(data)[None]()


def memory_splits(data: Any) -> Splits:
    """A mapping, such as a `DatasetDict`, holds a set for each split."""
    if not isinstance(data, Mapping):
        sets: dict[str | None, Any] = {None: data}
    else:
        sets = {split_in(str(name)): own for name, own in data.items()}
        if None in sets or len(sets) < len(data) or not data:
            raise InputError(
                f"A mapping holds the splits train, val and test, and not {some_of(data)}. Give "
                "one set, or a pair (images, labels)."
            )
    items = {split: _items_of(own) for split, own in sets.items()}
    among = SharedRange(partial(_deep_values, tuple(items.values())))
    labels = {split: _labels_of(own) for split, own in items.items()}

    def opened(split: str | None) -> LabelledSet:
        def example(row: int, label: str) -> Example:
            return DatasetExample(str(row), label, items[split], among)

        data = numbered_set(labels[split], _class_names(sets[split]), example, among)
        _check_first_images(data)
        return data

    has_labels = {split: any(each is not None for each in own) for split, own in labels.items()}
    if not any(has_labels.values()):
        raise InputError(f"The data holds no {'labels' if any(labels.values()) else 'images'}.")
    unlabelled = {str(split): str(split) for split in sets if not has_labels[split]}
    return labelled_splits({s: partial(opened, s) for s in sets if has_labels[s]}, unlabelled)


def _check_first_images(data: LabelledSet) -> None:
    """Pixels that are normalised or augmented are refused here, before any work starts."""
    for example in data.examples[:READ_TWICE]:
        assert isinstance(example, DatasetExample)
        first, again = (_pair(example.items, int(example.name))[0] for _ in range(2))
        if is_in_memory(first):
            digests = {digest_of(as_picture(image, example.among)) for image in (first, again)}
            if len(digests) > 1:
                raise InputError(
                    "The dataset gives another image at each reading. Drop its augmenting."
                )


def _labels_of(items: Any) -> list[Label]:
    """Every item is read once, so that a bad one is named now. A table gives its column alone."""
    if _is_a(items, "datasets", "Dataset") and items.format["type"] != "custom" and len(items):
        column = _fields(items[0])[1]
        return list(map(as_label, items.select_columns([column]).with_format(None)[:][column]))
    labels = []
    for index in range(len(items)):
        image, label = _pair(items, index)
        if isinstance(image, Tensor) and image.is_floating_point():
            as_picture(image)
        labels.append(as_label(label))
    return labels


def _deep_values(splits: Sequence[Any]) -> Iterator[Values]:
    return deep_values_in(_pair(own, index)[0] for own in splits for index in range(len(own)))


# Items


def _items_of(data: Any) -> Any:
    """Something with a length, which gives one item for each index."""
    if isinstance(data, DataLoader):
        return _of_loader(data)
    if _is_a(data, "pandas", "DataFrame"):
        return data.to_dict("records")
    if _is_two_columns(data):
        return _paired(*data)
    if isinstance(data, IterableDataset | Iterator):
        data = list(data)
    if isinstance(data, list | tuple) and data and getattr(_split(data[0], 0)[0], "ndim", 0) == 4:
        return [pair for batch in data for pair in _unbatched(batch)]
    is_array = isinstance(data, Tensor | np.ndarray)
    if hasattr(data, "__getitem__") and hasattr(data, "__len__") and not is_array:
        return data
    raise InputError(
        "Data is a path, a pair (images, labels), a Dataset or a DataLoader, and not a "
        f"{type(data).__name__}."
    )


def _is_two_columns(data: Any) -> bool:
    """A pair (images, labels), and not two items."""
    if not (isinstance(data, tuple | list) and len(data) == 2):
        return False
    if isinstance(data[0], tuple | list) and isinstance(data[1], tuple | list):
        if isinstance(data, list) and isinstance(data[0], tuple) and len(data[0]) == 2:
            return False
        return len({type(image) for image in data[0]}) == 1 and not any(map(is_in_memory, data[1]))
    return not isinstance(data[0], Mapping)


def _paired(images: Any, labels: Any) -> list[tuple[Any, Any]]:
    is_stack = getattr(images, "ndim", 4) in (1, 3, 4)  # paths, grey images, or any images
    counts = [len(cast(Sized, each)) if np.iterable(each) else None for each in (images, labels)]
    if not is_stack or None in counts or counts[0] != counts[1]:
        shape = tuple(getattr(images, "shape", counts[:1]))
        raise InputError(
            f"Give n images, as (n, channels, height, width) or (n, height, width, channels), with "
            f"n labels, and not {shape} with {counts[1]}."
        )
    return list(zip(images, labels, strict=True))


def _unbatched(batch: Any) -> list[tuple[Any, Any]]:
    return _paired(*_split(batch, 0))


def _of_loader(loader: DataLoader[Any]) -> Any:
    """The items that its sampler draws, in the dataset's order, and with a last short batch."""
    if loader.batch_sampler is None:  # it does no batching
        return _items_of(list(loader))
    if isinstance(loader.dataset, IterableDataset):
        return _Collated(list(loader.dataset), loader.collate_fn)
    batches = loader.batch_sampler if loader.batch_size is None else [loader.sampler]
    with torch.random.fork_rng(devices=[]):
        first, again = (sorted(int(i) for batch in batches for i in batch) for _ in range(2))
    if first != again:
        raise InputError("The loader's sampler draws other images each time. Give its .dataset.")
    whole = first == list(range(len(loader.dataset)))  # type: ignore[arg-type]
    items = loader.dataset if whole else Subset(loader.dataset, first)
    return items if loader.collate_fn is default_collate else _Collated(items, loader.collate_fn)


@dataclass(frozen=True)
class _Collated:
    """A loader's own `collate_fn` may be what turns its items into pixels and labels."""

    items: Any
    collate: Callable[[list[Any]], Any]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return _unbatched(self.collate([self.items[index]]))[0]


def _pair(items: Any, index: int) -> tuple[Any, Any]:
    return _split(items[index], index)


def _split(item: Any, index: int) -> tuple[Any, Any]:
    """Its image and its label. A file's name may follow them."""
    if isinstance(item, Mapping):
        image_key, label_key = _fields(item)
        return item[image_key], item[label_key]
    if isinstance(item, tuple | list) and len(item) >= 2:
        image, label, *rest = item
        if not rest or (not isinstance(label, str) and all(map(_is_text, rest))):
            return image, label
    size = f" of {len(item)}" if isinstance(item, tuple | list) else ""
    raise InputError(
        f"Item {index} is a {type(item).__name__}{size}, and not a pair of image and label."
    )


def _is_text(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, tuple | list) and value else value, str)


def _fields(item: Mapping[str, Any]) -> tuple[str, str]:
    """The keys of its image and its label."""
    keys = {plain_header(str(key)): key for key in item}
    named = [keys[name] for name in IMAGE_FIELDS if name in keys]
    in_memory = [key for key in item if is_in_memory(item[key])]
    images = [key for key in named if key in in_memory][:1] or in_memory or named[:1]
    if len(images) != 1:
        raise InputError(f'Which field holds the image: {some_of(item)}? Rename it to "image".')
    if len(labels := label_fields(list(item), images[0])) != 1:
        fields = some_of(labels or item)
        raise InputError(f'Which field holds the label: {fields}? Rename it to "label".')
    return images[0], labels[0]


# The names of the classes


def _class_names(data: Any) -> tuple[str, ...]:
    """As the dataset lists them, or none."""
    if isinstance(data, DataLoader | Subset):
        return _class_names(data.dataset)
    if isinstance(data, ConcatDataset):
        if len(lists := {_class_names(part) for part in data.datasets} - {()}) > 1:
            raise InputError("The joined datasets number different classes. Score each alone.")
        return lists.pop() if lists else ()
    if _is_a(data, "datasets", "Dataset") or _is_a(data, "datasets", "IterableDataset"):
        features = data.features or {}
        fields = label_fields([name for name in features if hasattr(features[name], "names")], "")
        return tuple(features[fields[0]].names) if len(fields) == 1 else ()
    if getattr(data, "target_transform", None) is not None:  # it may renumber them
        return ()
    classes = list(getattr(data, "wnids", getattr(data, "classes", ())))
    names = [str(each[0] if isinstance(each, tuple) else each) for each in classes]
    numbers = getattr(data, "class_to_idx", {})
    if set(numbers) != set(names):
        return tuple(names)
    if sorted(numbers.values()) != list(range(len(names))):  # they are a model's outputs
        return ()
    return tuple(sorted(names, key=numbers.__getitem__))


def _is_a(value: object, library: str, name: str) -> bool:
    """A library that has not been imported cannot have made it."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))
