"""Matching the names that people use to a model's outputs."""

import re
import unicodedata
from difflib import get_close_matches
from functools import cache
from typing import Any

from vitdemo.errors import InputError, check_range, some_of
from vitdemo.models.base import ImageModel

NUMBERED = re.compile(r"^(?:class |LABEL_)(\d+)$")


@cache
def imagenet() -> Any:
    import timm

    return timm.data.ImageNetInfo()


def numbered_labels(count: int) -> tuple[str, ...]:
    return tuple(f"class {index}" for index in range(count))


def has_no_names(model: ImageModel) -> bool:
    """Whether its labels are only the stand-ins that timm or transformers gave them."""
    numbered = (label in (f"class {n}", f"LABEL_{n}") for n, label in enumerate(model.labels))
    return bool(model.labels) and all(numbered)


def readable(name: str) -> str:
    """A class folder's name as words: "n01440764" is "tench", "sea_lion" is "sea lion"."""
    if re.fullmatch(r"n\d{8}", name) and name in imagenet().label_names():
        return imagenet().label_name_to_description(name).split(",")[0]
    return " ".join(name.replace("_", " ").split()) or name


def class_index(model: ImageModel, name: str | int) -> int:
    """The output that `name` means: by label, WordNet id or number, and never by position."""
    model.require_labels()
    if not isinstance(name, str):
        check_range("target", name, 0, len(model.labels) - 1)
        return int(name)
    if name.lower() in model.label_ids:
        return model.label_ids.index(name.lower())
    if model.labels.count(name) == 1:
        return model.labels.index(name)
    wanted = _plain(readable(name))
    matches = [index for index, label in enumerate(model.labels) if _plain(label) == wanted]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            f'{model.name} has several classes called "{name}". Use a number: {some_of(matches)}.'
        )
    if name.isdecimal() and int(name) < len(model.labels):
        return int(name)
    close = get_close_matches(name, model.labels)
    hint = f"Did you mean {some_of(close)}?" if close else f"It knows {some_of(model.labels)}."
    raise InputError(f'{model.name} has no class "{name}". {hint}')


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())
