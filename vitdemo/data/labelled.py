"""Labelled sets: class folders, a zip of them, or a CSV of file and label."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest
from pathlib import Path
from typing import Self

from PIL import Image

from vitdemo.data.images import Picture, open_image
from vitdemo.data.places import SPLIT_NAMES, ImageIndex, images_under, locate, subfolders
from vitdemo.data.tables import FILE_COLUMN, LABEL_COLUMN, read_table
from vitdemo.errors import InputError, some_of


@dataclass(frozen=True, slots=True)
class Example:
    name: str  # its path below the set's root, or its place among the tensors
    label: str

    def open(self) -> Picture:
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class FileExample(Example):
    path: Path

    def open(self) -> Image.Image:
        return open_image(self.path)


@dataclass(frozen=True)
class LabelledSet:
    root: Path | None  # None for a set in memory
    classes: tuple[str, ...]
    examples: tuple[Example, ...]
    missing: tuple[str, ...] = ()  # listed in a CSV, but not found
    numbered: bool = False  # its labels came as numbers, which are places in `classes`

    def __len__(self) -> int:
        return len(self.examples)

    def named(self, name: str) -> Example:
        if name not in self._by_name:
            raise InputError(f"The set has no image {name}.")
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Example]:
        return {example.name: example for example in self.examples}

    def only(self, examples: Iterable[Example]) -> Self:
        return replace(self, examples=tuple(examples))

    def sample(self, limit: int | None, *, seed: int = 0) -> Self:
        """At most `limit` examples, drawn from the classes in turn and kept in their order."""
        if limit is None or limit >= len(self):
            return self
        by_class = defaultdict(list)
        for example in random.Random(seed).sample(self.examples, len(self)):
            by_class[example.label].append(example)
        in_turn = [example for row in zip_longest(*by_class.values()) for example in row if example]
        chosen = set(in_turn[:limit])
        return self.only(example for example in self.examples if example in chosen)


Splits = dict[str | None, Callable[[], LabelledSet]]


def open_set(source: str | Path, split: str | None = None) -> LabelledSet:
    splits = splits_of(source)
    return splits[chosen_split(source, splits, split)]()


def chosen_split(source: str | Path, splits: Iterable[str | None], split: str | None) -> str | None:
    """Of several splits the default is test, then val, then train."""
    names = list(splits)
    if split is not None and split not in names:
        has = "it is not divided into splits" if None in names else f"it has {some_of(names)}"
        raise InputError(f"{Path(source).name} has no {split} split: {has}.")
    return split or names[-1]


def splits_of(source: str | Path, scratch: Path | None = None) -> Splits:
    """What opens each split. An undivided set stands under None."""
    root = locate(source, scratch)
    if root.is_file():
        return _from_table(root)
    folders = {folder.name.lower(): folder for folder in subfolders(root)}
    if len(folders) < 2 and len(tables := list(root.glob("[!.]*.csv"))) == 1:
        return _from_table(tables[0])
    splits: Splits = {
        split: partial(_from_folders, folders[name])
        for split, names in SPLIT_NAMES.items()
        for name in names
        if name in folders and subfolders(folders[name])  # else it is a class called "train"
    }
    return splits or {None: partial(_from_folders, root)}


def _from_folders(root: Path) -> LabelledSet:
    folders = subfolders(root)
    labels = {path: folder.name for folder in folders for path in images_under(folder)}
    if not labels:
        raise InputError(f"{root.name} has no class folders with images, such as cat/1.jpg.")
    return _ordered(root, [folder.name for folder in folders], labels)


def _from_table(table: Path) -> Splits:
    if table.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise InputError(f"{table.name} is not a set. Give class folders, a zip, or a CSV.")
    columns = {"file": (*FILE_COLUMN, "id"), "label": LABEL_COLUMN}
    rows = read_table(table, columns, optional={"split": ("split", "subset")})
    split_called = {name: split for split, names in SPLIT_NAMES.items() for name in names}
    if unknown := {split for *_, split in rows if split and split.lower() not in split_called}:
        raise InputError(
            f"{table.name} has splits other than train, val, test: {some_of(unknown)}."
        )
    spellings = {label.casefold(): label for _, label, _ in reversed(rows)}
    by_split = defaultdict(list)
    for file, label, split in rows:
        by_split[split_called.get(split.lower())].append((file, spellings[label.casefold()]))
    opening = partial(_listed, table, ImageIndex(table.parent), sorted(spellings.values()))
    return {s: partial(opening, by_split[s]) for s in (*SPLIT_NAMES, None) if s in by_split}


def _listed(
    table: Path, images: ImageIndex, classes: list[str], rows: list[tuple[str, str]]
) -> LabelledSet:
    labels: dict[Path, str] = {}
    missing = []
    for file, label in rows:
        if (path := images.find(file)) is None:
            missing.append(f"{file} is not found")
        elif labels.setdefault(path, label) != label:
            raise InputError(f'{table.name} calls {file} both "{labels[path]}" and "{label}".')
    if not labels:
        raise InputError(
            f"The images of {table.name} have to lie in or below its folder: {missing[0]}."
        )
    return replace(_ordered(table.parent, classes, labels), missing=tuple(missing))


def _ordered(root: Path, classes: list[str], labels: dict[Path, str]) -> LabelledSet:
    paths = sorted(labels, key=lambda path: (path.name, path))
    examples = (FileExample(p.relative_to(root).as_posix(), labels[p], p) for p in paths)
    return LabelledSet(root, tuple(classes), tuple(examples))
