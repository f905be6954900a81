"""Training data: decoded once, and kept on disk where memory need not hold it."""

import hashlib
import math
from collections.abc import Callable, Sequence, Sized
from pathlib import Path, PurePosixPath

import numpy as np
import torch
from torch import Tensor

from vitdemo.data.captioned import Captioned
from vitdemo.data.images import Picture, digest_of, to_levels
from vitdemo.data.labelled import Example
from vitdemo.errors import InputError, some_of
from vitdemo.models.preprocess import Preprocess
from vitdemo.storage import scratch_file

HELD_OUT_SHARE, MAX_HELD_OUT = 0.1, 2000

Examples = Sequence[Example | Captioned]


def equal_set_weights(set_numbers: Tensor) -> Tensor:
    """A weight for each image, with which a small set counts as much as a large one."""
    counts = set_numbers.bincount()
    return len(set_numbers) / (counts.count_nonzero() * counts[set_numbers])


def on_disk(shape: tuple[int, ...], dtype: type[np.generic]) -> Tensor:
    """An empty tensor in a temporary file that goes when the tensor does."""
    with scratch_file(math.prod(shape) * np.dtype(dtype).itemsize) as file:
        return torch.from_numpy(np.memmap(file, dtype, "r+", shape=shape))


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
