"""Images and labelled sets that are in memory: tensors, and torch's `Dataset`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset, Subset

from vitdemo.data.images import LEVELS, Picture, digest_of, upright_rgb
from vitdemo.data.label_lists import MAX_LABELS
from vitdemo.data.labelled import Example, LabelledSet
from vitdemo.errors import InputError

Labels = Tensor | Sequence[int] | Sequence[str]
InMemory = tuple[Tensor, Labels] | Dataset[Any]
ROUNDING = 1e-4  # what a resize may leave outside [0, 1]
READ_TWICE = 16  # items, to find out whether a dataset augments them


@dataclass(frozen=True, slots=True)
class DatasetExample(Example):
    dataset: Any = field(compare=False, repr=False)

    def open(self) -> Picture:
        return as_picture(self.dataset[int(self.name)][0])


def as_picture(image: object) -> Picture:
    """A PIL image as its file would open, or a tensor of one image once it is checked."""
    if isinstance(image, Image.Image):
        return upright_rgb(image)
    if not isinstance(image, Tensor | np.ndarray):
        raise InputError(f"An image is a path, a PIL image or a tensor, not {_kind(image)}.")
    pixels = torch.tensor(image.copy()) if isinstance(image, np.ndarray) else image.detach().cpu()
    if pixels.ndim != 3 or len(pixels) not in (1, 3) or not pixels.numel():
        raise InputError(
            f"An image has the shape (channels, height, width), with 1 or 3 channels, and not "
            f"{tuple(pixels.shape)}."
        )
    pixels = pixels / LEVELS if pixels.dtype == torch.uint8 else pixels.float()
    low, high = (end.item() for end in pixels.aminmax())
    if not -ROUNDING <= low <= high <= 1 + ROUNDING:
        raise InputError(
            f"Pixels have to lie in [0, 1], and these run from {low:.3g} to {high:.3g}. Leave "
            "normalising to the model: give its mean and std to vitdemo.wrap."
        )
    return pixels.clamp(0, 1)


def memory_set(data: Any) -> LabelledSet:
    """Every item is read once here, so that a bad one is named before any work starts."""
    dataset, labels = _indexable(data), []
    for index in range(len(dataset)):
        item = dataset[index]
        if not isinstance(item, tuple | list) or len(item) != 2:
            raise InputError(f"Item {index} is {_kind(item)}, and not a pair of image and label.")
        picture = as_picture(item[0])
        if index < READ_TWICE and digest_of(picture) != digest_of(as_picture(dataset[index][0])):
            raise InputError(
                "The dataset gives another image at each reading. Drop its augmenting."
            )
        labels.append(_label(item[1]))
    if not labels:
        raise InputError("The data holds no images.")
    numbers = [label for label in labels if isinstance(label, int)]
    if not numbers:
        classes = tuple(sorted(set(map(str, labels))))
    elif len(numbers) < len(labels):
        raise InputError("The labels mix class numbers with names.")
    else:
        classes = _class_names(data, max(numbers) + 1)
        labels = [classes[number] for number in numbers]
    examples = (DatasetExample(str(n), str(label), dataset) for n, label in enumerate(labels))
    return LabelledSet(None, classes, tuple(examples), numbered=bool(numbers))


def _indexable(data: Any) -> Any:
    if isinstance(data, IterableDataset):
        return list(data)
    if (
        isinstance(data, tuple | list)
        and len(data) == 2
        and isinstance(data[0], Tensor | np.ndarray)
    ):
        pixels, labels = data
        if pixels.ndim != 4 or np.shape(labels)[:1] != pixels.shape[:1]:
            raise InputError(
                "Give pixels of the shape (n, channels, height, width) with n labels, and not "
                f"{tuple(pixels.shape)} with {tuple(np.shape(labels))}."
            )
        return list(zip(pixels, labels, strict=True))
    if isinstance(data, Dataset | list):
        return data
    raise InputError(f"Data is a path, a pair (pixels, labels) or a Dataset, not {_kind(data)}.")


def _label(label: Any) -> int | str:
    if isinstance(label, Tensor | np.ndarray | np.generic) and np.prod(label.shape) == 1:
        label = label.item()
    if isinstance(label, str):
        return label
    if isinstance(label, Real) and 0 <= float(label) <= MAX_LABELS and float(label).is_integer():
        return int(float(label))
    raise InputError(f"A label is one class's number, from 0, or its name, and not {label!r:.60}.")


def _class_names(dataset: Any, count: int) -> tuple[str, ...]:
    """torchvision's datasets list their classes. Any other's go by their numbers."""
    while isinstance(dataset, Subset):
        dataset = dataset.dataset
    names = getattr(dataset, "classes", ())
    renumbered = getattr(dataset, "target_transform", None) is not None
    usable = not renumbered and len(set(map(str, names))) == len(names) >= count
    return tuple(map(str, names if usable else range(count)))


def _kind(value: object) -> str:
    return f"a {type(value).__name__}"
