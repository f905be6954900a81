"""Labels as programs hold them: which field has them, and what their numbers are called."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from torch import Tensor

from vitdemo.data.label_lists import MAX_LABELS
from vitdemo.data.names import composed
from vitdemo.data.tables import LABEL_COLUMN, plain_header
from vitdemo.errors import InputError

LABEL_FIELDS = (*LABEL_COLUMN, "labels", "y", "cls")

Label = int | str | None


def label_fields(fields: Sequence[str], image: str) -> list[str]:
    """The one field with a label's usual name, or else all that may hold the label."""
    others = [field for field in fields if field != image]
    for name in LABEL_FIELDS:
        if found := [field for field in others if plain_header(str(field)) == name]:
            return found
    return [field for field in others if "label" in str(field).lower()] or others


def as_label(label: Any) -> Label:
    """A class's number or its name. The Hub's test splits have -1 for no label."""
    if isinstance(label, list) and len(label) == 1:
        label = label[0]
    if isinstance(label, Tensor | np.ndarray | np.generic) and np.prod(label.shape) == 1:
        label = label.item()
    if isinstance(label, str):
        return composed(label.strip()) or None
    if label is None or (isinstance(label, Real) and (label == -1 or np.isnan(float(label)))):
        return None
    if isinstance(label, Real) and 0 <= float(label) <= MAX_LABELS and float(label).is_integer():
        return int(float(label))
    raise InputError(f"A label is one class's number, from 0, or its name, and not {label!r:.60}.")


def classes_of(labels: Sequence[Label], names: Sequence[str]) -> tuple[tuple[str, ...], bool]:
    """The classes, and whether the labels are their indices. Unfit `names` give way to numbers."""
    given = [label for label in labels if label is not None]
    numbers = [label for label in given if isinstance(label, int)]
    if not numbers:
        return tuple(sorted(set(map(str, given)))), False
    if len(numbers) < len(given):
        raise InputError("The labels mix class numbers with names.")
    count = max(numbers) + 1
    are_fit = len(set(names)) == len(names) >= count
    return tuple(map(str, names if are_fit else range(count))), True
