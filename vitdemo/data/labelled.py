"""Labelled sets: class folders or a list of file and label, maybe in splits, maybe zipped."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from PIL import Image

from vitdemo.data.images import Picture, open_image
from vitdemo.data.layouts import Layout, Part, layout_of, loose_images
from vitdemo.data.listings import LIST_SUFFIXES, Listed, Unlabelled, read_listing
from vitdemo.data.places import (
    AS_CLASSES,
    SPLIT_CALLED,
    SPLIT_NAMES,
    ImageIndex,
    images_under,
    locate,
    subfolders,
    with_columns,
)
from vitdemo.data.sampling import proportional_order
from vitdemo.data.tables import plain_header
from vitdemo.errors import InputError, some_of
from vitdemo.notices import About, Notice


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
    unlabelled: tuple[str, ...] = ()  # images that have no one label, and why
    split: str | None = None
    notices: tuple[Notice, ...] = ()  # on how it was read, and on what parts of it were not
    doubt: str | None = None  # what `check_classes` asks, where its classes may be splits
    # A list's other columns, by image.
    facts: Mapping[str, tuple[tuple[str, str], ...]] = field(default_factory=dict)
    # Its lists and images, which no output may replace. A sample keeps them all.
    files: tuple[Path, ...] = field(default=(), compare=False, repr=False)

    @property
    def left_out(self) -> tuple[str, ...]:
        return self.missing + self.unlabelled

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

    def shuffled(self, seed: int = 0) -> Self:
        """In an order whose first n examples are those of `sample(n)`, for every n."""
        order = proportional_order([example.label for example in self.examples], seed)
        return self.only(self.examples[index] for index in order)

    def sample(self, limit: int | None, *, seed: int = 0, keep_classes: bool = False) -> Self:
        """At most `limit` examples, in their order, with the proportions of the set's classes.

        With `keep_classes`, each class gets one example before any gets two. That suits training,
        and would bias a score.
        """
        if limit is None or limit >= len(self):
            return self
        drawn = self.shuffled(seed).examples
        if keep_classes:
            firsts = {example.label: example for example in reversed(drawn)}
            drawn = tuple(sorted(drawn, key=lambda example: firsts[example.label] is not example))
        chosen = set(drawn[:limit])
        return self.only(example for example in self.examples if example in chosen)

    def check_classes(self, known: Iterable[str] = ()) -> None:
        """Refuses classes that may be splits, unless a model's `known` labels name one of them."""
        if self.doubt and not set(map(plain_header, self.classes)) & set(map(plain_header, known)):
            raise InputError(self.doubt)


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
    columns = with_columns(source)[1]
    are_classes = columns == (AS_CLASSES,)
    if root.is_file() and root.suffix.lower() not in LIST_SUFFIXES:
        raise InputError(f"{root.name} is not a set. Give class folders, a zip, or a CSV.")
    layout = Layout({None: Part(root.parent, root)}) if root.is_file() else layout_of(root)
    splits: Splits = {}
    for split, part in layout.parts.items():
        try:
            splits |= (
                _from_list(part, split, () if are_classes else columns)
                if part.listing
                else {split: partial(_from_folders, part)}
            )
        except Unlabelled:
            if len(layout.parts) == 1:
                raise
            layout.unlabelled[split or ""] = (part.listing or part.folder).name
    if not splits:
        raise Unlabelled(f"{some_of(layout.unlabelled.values())} hold no labels.")

    def opened(split: str | None) -> LabelledSet:
        data, later = splits[split](), list(SPLIT_NAMES)[list(SPLIT_NAMES).index(split or "test") :]
        bare = [
            name for key, name in layout.unlabelled.items() if key in later and key not in splits
        ]
        notes = [f"{some_of(bare)} has no labels, so this is the {split} split."] * bool(bare)
        notes += [f"Not used: {some_of(layout.unused)}."] * bool(layout.unused)
        beside = (
            loose_images(root)
            if all(p.folder != root for p in layout.parts.values()) and root.is_dir()
            else []
        )
        unlabelled = (*data.unlabelled, *(f"{file.name} lies in no split" for file in beside))
        return replace(
            data,
            split=split,
            notices=(*data.notices, *(Notice(About.LEFT_OUT, note) for note in notes)),
            doubt=None if are_classes else layout.doubt,
            files=(*data.files, *(p.listing for p in layout.parts.values() if p.listing)),
            unlabelled=unlabelled,
        )

    return {split: partial(opened, split) for split in (*SPLIT_NAMES, None) if split in splits}


def _from_folders(part: Part) -> LabelledSet:
    root, folders = part.folder, subfolders(part.folder)
    labels = {path: f.name for f in folders for path in images_under(f / (part.within or ""))}
    loose = tuple(f"{file.name} lies in no class folder" for file in loose_images(root))
    if not labels:
        found = (
            "Its images lie in one heap. Sort them into a folder for each class"
            if loose
            else "Put in a folder for each class"
        )
        raise InputError(f"{root.name} has no class folders with images. {found}, as in cat/1.jpg.")
    return replace(_ordered(root, [folder.name for folder in folders], labels), unlabelled=loose)


def _from_list(part: Part, split: str | None, columns: tuple[str, ...]) -> Splits:
    assert part.listing
    table, images = part.listing, ImageIndex(part.folder)
    rows, note = read_listing(table, images, columns)
    if unknown := {
        row.split for row in rows if row.split and row.split.lower() not in SPLIT_CALLED
    }:
        raise InputError(
            f"{table.name} has splits other than train, val, test: {some_of(unknown)}."
        )
    spellings = {label.casefold(): label for row in reversed(rows) for label in row.labels}
    by_split = defaultdict(list)
    for row in rows:
        by_split[SPLIT_CALLED.get(row.split.lower(), split)].append(row)

    def opened(split: str | None) -> LabelledSet:
        return replace(
            _listed(table, images, spellings, by_split[split], split),
            notices=(Notice(About.LEFT_OUT, note),) if note else (),
        )

    return {split: partial(opened, split) for split in by_split}


def _listed(
    table: Path,
    images: ImageIndex,
    spellings: dict[str, str],
    rows: list[Listed],
    split: str | None,
) -> LabelledSet:
    labels: dict[Path, str] = {}
    missing, unlabelled, facts = [], [], {}
    for row in rows:
        if len(row.labels) != 1:
            unlabelled.append(f"{row.file} has {'several labels' if row.labels else 'no label'}")
        elif (path := images.find(row.file, split)) is None:
            missing.append(f"{row.file} is not found")
        elif labels.setdefault(path, label := spellings[row.labels[0].casefold()]) != label:
            raise InputError(f'{table.name} calls {row.file} both "{labels[path]}" and "{label}".')
        elif row.facts:
            facts[path.relative_to(images.root).as_posix()] = row.facts
    if missing and not labels:
        raise InputError(
            f"The images of {table.name} have to lie in or below its folder: {missing[0]}."
        )
    if not labels:
        raise InputError(f"No image in {table.name} has exactly one label: {unlabelled[0]}.")
    data = _ordered(images.root, sorted(spellings.values()), labels)
    return replace(data, missing=tuple(missing), unlabelled=tuple(unlabelled), facts=facts)


def _ordered(root: Path, classes: list[str], labels: dict[Path, str]) -> LabelledSet:
    paths = sorted(labels, key=lambda path: (path.name, path))
    examples = (
        FileExample(_text(p.relative_to(root).as_posix()), _text(labels[p]), p) for p in paths
    )
    return LabelledSet(root, tuple(map(_text, classes)), tuple(examples), files=tuple(paths))


def _text(name: str) -> str:
    """A file's name may hold bytes that are no UTF-8, which nothing could print or store."""
    return os.fsencode(name).decode(errors="backslashreplace")
