"""Training data: checked, decoded once, and kept on disk where memory need not hold it."""

import hashlib
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Sequence, Sized
from pathlib import Path, PurePosixPath

import numpy as np
import torch
from torch import Tensor

from vitdemo.data.captioned import Captioned
from vitdemo.data.images import Picture, digest_of, to_levels
from vitdemo.data.labelled import Example, LabelledSet, chosen_split, splits_of
from vitdemo.data.reader import skip_warnings
from vitdemo.errors import InputError, some_of
from vitdemo.models.preprocess import Preprocess

HELD_OUT_SHARE, MAX_HELD_OUT = 0.1, 2000

Examples = Sequence[Example | Captioned]


def training_sets(source: str | Path, limit: int | None, seed: int) -> tuple[LabelledSet, ...]:
    """The train and validation sets. Without a val folder, some training images are held out."""
    train, val = checked_sets(source)
    for doubt in filter(None, (train.question, *skip_warnings(train.unlabelled))):
        warnings.warn(doubt, stacklevel=2)
    if val is None:
        val = _held_out(train, Counter(example.label for example in train.examples), seed)
        held = set(val.examples)
        train = train.only(example for example in train.examples if example not in held)
    return train.sample(limit, seed=seed), val.sample(limit, seed=seed)


def checked_sets(
    source: str | Path, scratch: Path | None = None
) -> tuple[LabelledSet, LabelledSet | None]:
    """The train split, or the whole set, and any val split."""
    splits = splits_of(source, scratch)
    train = splits[chosen_split(source, splits, None if None in splits else "train")]()
    val = splits["val"]() if "val" in splits else None
    if missing := train.missing + (val.missing if val else ()):
        raise InputError(f"Mend or remove these rows: {some_of(missing)}.")
    counts = Counter(example.label for example in train.examples)
    if empty := [name for name in train.classes if not counts[name]]:
        raise InputError(f"These class folders in {train.root} have no images: {some_of(empty)}.")
    if len(train.classes) < 2:
        raise InputError(f'{train.root} has one class, "{train.classes[0]}". Training needs two.')
    if val:
        if unknown := sorted({example.label for example in val.examples} - set(train.classes)):
            raise InputError(f"{val.root} has classes that training lacks: {some_of(unknown)}.")
    elif lone := [name for name in train.classes if counts[name] < 2]:
        raise InputError(f"A class needs two images, to hold one out. Add to: {some_of(lone)}.")
    return train, val


def _held_out(data: LabelledSet, counts: Counter[str], seed: int) -> LabelledSet:
    """The same share of each class, and at least one image of it."""
    share = min(HELD_OUT_SHARE, MAX_HELD_OUT / len(data))
    return data.only(
        example
        for name in data.classes
        for example in data.only(e for e in data.examples if e.label == name)
        .sample(max(1, round(share * counts[name])), seed=seed)
        .examples
    )


def on_disk(shape: tuple[int, ...], dtype: type[np.generic]) -> Tensor:
    """An empty tensor in a temporary file that goes when the tensor does."""
    with tempfile.TemporaryFile() as file:
        return torch.from_numpy(np.memmap(file, dtype, "w+", shape=shape))


def decode(examples: Examples, preprocess: Preprocess) -> tuple[Tensor, list[str]]:
    """Every image as the model sees it, in bytes, and each one's digest."""
    levels = on_disk((len(examples), preprocess.channels, *preprocess.size), np.uint8)

    def keep(row: int, image: Picture) -> None:
        levels[row] = to_levels(preprocess.view(image))

    return levels, read_all(examples, keep)


def read_all(
    examples: Examples, use: Callable[[int, Picture], None] = lambda *_: None
) -> list[str]:
    """A digest of each image's pixels. Every file that cannot be read is named."""
    digests, unreadable = [], []
    for row, example in enumerate(examples):
        try:
            image = example.open()
        except InputError as error:
            unreadable.append(f"{PurePosixPath(example.name).parent}/{str(error).rstrip('.')}")
        else:
            digests.append(digest_of(image))
            use(row, image)
    if unreadable:
        raise InputError(f"Mend or remove these files: {some_of(unreadable)}.")
    return digests


def joined(digests: Sequence[str]) -> str:
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def described(source: str | Path, train: Sized, val: Sized) -> str:
    return f"{len(train):,} training and {len(val):,} validation images in `{Path(source).name}`."
