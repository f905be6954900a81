"""Labelled sets: one folder per class, with or without train/val/test above them."""

import random
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from vitdemo.data import samples
from vitdemo.data.images import SUFFIXES
from vitdemo.errors import InputError, some_of
from vitdemo.storage import cache_folder

BUNDLED = "cifar10-samples"
SPLIT_NAMES = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}


@dataclass(frozen=True)
class Example:
    path: Path
    label: str


@dataclass(frozen=True)
class LabelledSet:
    root: Path
    classes: tuple[str, ...]
    examples: tuple[Example, ...]

    def __len__(self) -> int:
        return len(self.examples)

    def name_of(self, example: Example) -> str:
        return example.path.relative_to(self.root).as_posix()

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


def open_set(source: str | Path, split: str | None = None) -> LabelledSet:
    """A folder or a built-in name. Of several splits the default is test, then val, then train."""
    root = _locate(source)
    splits = splits_of(root)
    if split is not None and split not in splits:
        has = f"it has {', '.join(splits)}" if splits else "it is not divided into splits"
        raise InputError(f"{source} has no {split} split: {has}.")
    if splits:
        root = splits[split or list(splits)[-1]]
    folders = _subfolders(root)
    examples = [Example(path, folder.name) for folder in folders for path in images_under(folder)]
    if not examples:
        raise InputError(f"{root} has no class folders with images, such as cat/1.jpg.")
    examples.sort(key=lambda example: (example.path.name, example.path))
    return LabelledSet(root, tuple(folder.name for folder in folders), tuple(examples))


def splits_of(source: str | Path) -> dict[str, Path]:
    folders = {folder.name.lower(): folder for folder in _subfolders(_locate(source))}
    return {
        split: folders[name]
        for split, names in SPLIT_NAMES.items()
        for name in names
        if name in folders and _subfolders(folders[name])  # else it is a class called "train"
    }


def _locate(source: str | Path) -> Path:
    if Path(source).expanduser().is_dir():
        return Path(source).expanduser()
    if source == BUNDLED:
        return samples.CIFAR10
    if source == "cifar10":
        return _cifar10_test_set()
    built_in = some_of([BUNDLED, "cifar10"])
    raise InputError(f"{source} is not a folder of class folders, nor one of {built_in}.")


def _is_system_file(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _subfolders(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_dir() and not _is_system_file(p.name))


def images_under(folder: Path) -> list[Path]:
    return [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not any(map(_is_system_file, path.relative_to(folder).parts))
    ]


def _cifar10_test_set() -> Path:
    """Downloaded once through torchvision, and kept as class folders."""
    from torchvision.datasets import CIFAR10

    folder = cache_folder() / "cifar10-test"
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        try:
            cifar = CIFAR10(scratch, train=False, download=True)
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"CIFAR-10 could not be downloaded ({error}). Use {BUNDLED} or a folder."
            ) from error
        draft = Path(scratch, "classes")
        for name in cifar.classes:
            (draft / name).mkdir(parents=True)
        for index, (image, target) in enumerate(cifar):
            image.save(draft / cifar.classes[target] / f"{index:05d}.png")
        draft.rename(folder)
    return folder
