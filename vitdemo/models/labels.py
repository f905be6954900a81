"""Matching the names that people use to a model's outputs."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any

from vitdemo.errors import InputError, check_range, some_of
from vitdemo.models.base import ImageModel

NUMBERED = re.compile(r"^(?:class |LABEL_)(\d+)$")
WORDNET_ID = re.compile(r"n\d{8}")
MOST_SUGGESTIONS = 5


@cache
def imagenet() -> Any:
    import timm

    return timm.data.ImageNetInfo()


def numbered_labels(count: int) -> tuple[str, ...]:
    return tuple(f"class {index}" for index in range(count))


def has_no_names(model: ImageModel) -> bool:
    """Whether its labels are only the placeholders that timm or transformers gave them."""
    numbered = (label in (f"class {n}", f"LABEL_{n}") for n, label in enumerate(model.labels))
    return bool(model.labels) and all(numbered)


def readable(name: str) -> str:
    """A class folder's name as words: "n01440764" is "tench", "sea_lion" is "sea lion"."""
    if WORDNET_ID.fullmatch(name) and name in imagenet().label_names():
        return imagenet().label_name_to_description(name).split(",")[0]
    return " ".join(name.replace("_", " ").split()) or name


def synonyms_of(model: ImageModel) -> tuple[tuple[str, ...], ...]:
    """For each output, its other names: those of WordNet, where the model is ImageNet's."""
    return class_names(model).synonyms


class ClassNames:
    """A model's outputs by each of their names, so that a look-up does not scan the labels."""

    def __init__(self, labels: tuple[str, ...], wordnet_ids: tuple[str, ...]) -> None:
        self.labels = labels
        descriptions = [imagenet().label_name_to_description(each) for each in wordnet_ids]
        self.synonyms = tuple(tuple(each.split(", ")[1:]) for each in descriptions)
        self.synonyms = self.synonyms or ((),) * len(labels)

        self._by_id = _indices_by_name([each] for each in wordnet_ids)
        self._by_label = _indices_by_name([label] for label in labels)
        self._by_plain_label = _indices_by_name([_plain(label)] for label in labels)
        self._by_description = _indices_by_name([_plain(each)] for each in descriptions)
        self._by_synonym = _indices_by_name(map(_plain, names) for names in self.synonyms)

    def matches(self, name: str) -> list[int]:
        """The outputs that `name` may mean. The most exact kind of match wins."""
        plain = _plain(readable(name))
        found = (
            self._by_id.get(name.lower())
            or self._by_label.get(name)
            or self._by_plain_label.get(plain)
            or self._by_description.get(plain)
            or self._by_synonym.get(plain)
        )
        if found:
            return found
        is_output = name.isdecimal() and len(name) < 10 and int(name) < len(self.labels)
        return [int(name)] if is_output else []

    def suggestions(self, name: str) -> list[str]:
        """Labels that hold its words, or else those that are spelled most like it."""
        words = _words(name)
        in_label = [label for label in self.labels if words <= _words(label)]
        in_label.sort(key=lambda label: not label.casefold().endswith(name.casefold()))
        in_synonym = [
            label
            for label, synonyms in zip(self.labels, self.synonyms, strict=True)
            if any(words <= _words(synonym) for synonym in synonyms)
        ]
        found = list(dict.fromkeys([*in_label, *in_synonym])) if words else []
        return found or get_close_matches(name, self.labels)


_class_names = lru_cache(maxsize=8)(ClassNames)


def class_names(model: ImageModel) -> ClassNames:
    return _class_names(model.labels, model.label_ids)


def class_index(model: ImageModel, name: str | int) -> int:
    """The output that `name` means: by label, synonym, WordNet id or number, never by position."""
    model.require_labels()
    if not isinstance(name, str):
        check_range("target", name, 0, len(model.labels) - 1)
        return int(name)
    names = class_names(model)
    matches = names.matches(name)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            f'{model.name} has several classes called "{name}". Use a number: {some_of(matches)}.'
        )
    if suggestions := names.suggestions(name):
        hint = f"Did you mean {some_of(suggestions, MOST_SUGGESTIONS)}?"
    else:
        hint = f"It knows {some_of(model.labels)}."
    raise InputError(f'{model.name} has no class "{name}". {hint}')


def _indices_by_name(names_of_each: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    indices = defaultdict(list)
    for index, names in enumerate(names_of_each):
        for name in set(names):
            indices[name].append(index)
    return dict(indices)


def _plain(name: str) -> str:
    """Without letter case, spaces, hyphens and underscores, and in one Unicode form."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))
