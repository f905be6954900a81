"""Captioned sets: images with their captions, divided into splits by image."""

import random
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

from PIL import Image

from vitdemo.data.caption_files import Entry, from_parquet, read_captions
from vitdemo.data.depth import SharedRange
from vitdemo.data.images import open_image
from vitdemo.data.labelled import chosen_split
from vitdemo.data.layouts import has_images
from vitdemo.data.names import folded, printable
from vitdemo.data.parquet import ParquetTable, deep_values_of_tables, parquet_files
from vitdemo.data.places import SPLIT_NAMES, ImageIndex, locate, range_under
from vitdemo.data.tables import read_text
from vitdemo.errors import InputError, some_of
from vitdemo.notices import Notice

CAPTION_FILE = re.compile(
    r"captions.*\.(jsonl?|csv|tsv|txt)|flickr8k\.token\.txt|dataset_(coco|flickr\d+k)\.json"
    r"|results\.csv|results_\d+\.token",
    re.IGNORECASE,
)
METADATA = "metadata.*"  # Hugging Face's name for it, which a labelled set may have too
SPLIT_LIST = re.compile(r".*(train|dev|val|test)_?images\.txt", re.IGNORECASE)


@dataclass(frozen=True)
class Captioned:
    path: Path
    captions: tuple[str, ...]
    among: SharedRange | None = field(default=None, compare=False, repr=False)

    @property
    def name(self) -> str:
        return printable(f"{self.path.parent.name}/{self.path.name}")

    def open(self) -> Image.Image:
        return open_image(self.path, among=self.among)


@dataclass(frozen=True)
class CaptionedSet:
    examples: tuple[Captioned, ...]
    missing: tuple[str, ...] = ()  # images that have no file, or no caption
    split: str | None = None
    # Its caption files and images, which no output may replace.
    files: tuple[Path, ...] = field(default=(), compare=False, repr=False)
    pixel_range: SharedRange = field(default_factory=SharedRange, compare=False, repr=False)

    @property
    def notices(self) -> tuple[Notice, ...]:
        return self.pixel_range.notices

    @property
    def left_out(self) -> tuple[str, ...]:
        return self.missing

    def __len__(self) -> int:
        return len(self.examples)

    def only(self, examples: Iterable[Captioned]) -> Self:
        return replace(self, examples=tuple(examples))

    def sample(self, limit: int | None, *, seed: int = 0) -> Self:
        if limit is None or limit >= len(self):
            return self
        indices = sorted(random.Random(seed).sample(range(len(self)), limit))
        return self.only(self.examples[index] for index in indices)


def open_captions(source: str | Path, split: str | None = None) -> CaptionedSet:
    splits = caption_splits(source)
    return splits[chosen_split(source, splits, split)]


def holds_captions(source: str | Path) -> bool:
    path = locate(source)
    if path.is_dir():
        return bool(_near(path, CAPTION_FILE))
    if path.suffix.lower() == ".json":  # Label Studio's is a list of tasks, with no captions
        return not (text := read_text(path).lstrip()).startswith("[") or '"caption"' in text
    return bool(CAPTION_FILE.fullmatch(path.name))


def caption_splits(source: str | Path) -> dict[str | None, CaptionedSet]:
    """The sets in a folder or a caption file, by split. An undivided one stands under None."""
    path = locate(source)
    if (tables := parquet_files(path)) and not (path.is_dir() and has_images(path)):
        return _parquet_splits(tables)
    root = path if path.is_dir() else path.parent
    files = (_near(path, CAPTION_FILE) or sorted(path.glob(METADATA))) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{source} has no caption file, such as captions.csv or COCO's JSON.")
    if root.resolve().name.lower() == "annotations":  # COCO keeps its images beside this folder
        root = root.resolve().parent

    by_name = _by_split(files) if path.is_dir() else {}
    entries: dict[str | None, list[Entry]] = {s: read_captions(f) for s, f in by_name.items()}
    if not entries:
        whole = read_captions(files[0])
        lists = _by_split(_near(root, SPLIT_LIST))
        entries = {split: _listed(file, whole) for split, file in lists.items()}
        own = {split: [e for e in whole if e.split == split] for split in (*SPLIT_NAMES, None)}
        entries = entries or {split: listed for split, listed in own.items() if listed}
        if None in entries and len(entries) > 1:
            undivided = some_of(entry.name for entry in entries[None])
            raise InputError(f"{files[0].name} gives these images no split: {undivided}.")
    images, among = ImageIndex(root), range_under([root])
    sets = {split: _with_files(listed, images, split, among) for split, listed in entries.items()}
    if not any(sets.values()):
        lost = next(iter(sets.values())).missing[0]
        raise InputError(f"None of the captioned images is in {images.root}: {lost}.")
    return {
        split: replace(found, files=(*files, *(example.path for example in found.examples)))
        for split, found in sets.items()
        if found
    }


def _parquet_splits(files: dict[str | None, list[Path]]) -> dict[str | None, CaptionedSet]:
    tables = {s: ParquetTable(files[s]) for s in (*SPLIT_NAMES, None) if s in files}
    among = SharedRange(partial(deep_values_of_tables, tuple(tables.values())))
    sets = {}
    for split, table in tables.items():
        rows = from_parquet(table)
        missing = tuple(f"{path.name} has no caption" for path, captions in rows if not captions)
        if examples := tuple(Captioned(path, own, among) for path, own in rows if own):
            sets[split] = CaptionedSet(examples, missing, split, tuple(table.files), among)
    if not sets:
        raise InputError("The Parquet files hold no captions.")
    return sets


def _near(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    files = (*sorted(folder.glob("*.*")), *sorted(folder.glob("*/*.txt")))
    files += tuple(sorted(folder.glob("*/*.json")))
    return [file for file in files if pattern.fullmatch(file.name) and file.name[0] != "."]


def _by_split(files: list[Path]) -> dict[str, Path]:
    """Files that are named for a split. Where COCO's two years lie together, the later is taken."""
    return {
        split: file
        for split, names in SPLIT_NAMES.items()
        for file in files
        if re.search(rf"(^|[._-])({'|'.join(names)})(\d|images|[._-])", file.name.lower())
    }


def _listed(file: Path, entries: list[Entry]) -> list[Entry]:
    by_name = {folded(entry.name): entry for entry in entries}
    names = list(dict.fromkeys(filter(None, map(str.strip, read_text(file).split("\n")))))
    if unknown := [name for name in names if folded(name) not in by_name]:
        raise InputError(f"{file.name} lists images that have no caption: {some_of(unknown)}.")
    return [by_name[folded(name)] for name in names]


def _with_files(
    entries: list[Entry], images: ImageIndex, split: str | None, among: SharedRange
) -> CaptionedSet:
    """A list may name one image in two ways."""
    captions: dict[Path, tuple[str, ...]] = {}
    missing = []
    for entry in entries:
        if (path := images.find(entry.name, split)) is None:
            missing.append(f"{entry.name} is not found")
        elif not entry.captions:
            missing.append(f"{entry.name} has no caption")
        else:
            captions[path] = captions.get(path, ()) + entry.captions
    examples = tuple(Captioned(path, own, among) for path, own in captions.items())
    return CaptionedSet(examples, tuple(missing), split, pixel_range=among)
