"""CIFAR-10, downloaded once through torchvision and kept as class folders."""

import threading
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from vitdemo.errors import InputError
from vitdemo.storage import cache_folder, check_folder, writing

TRAINING_IMAGES = 5000  # the first ones
_DOWNLOADING = threading.Lock()  # torchvision's download is not safe from two threads


def folder_of(*, train: bool) -> Path:
    return cache_folder() / ("cifar10-train" if train else "cifar10-test")


def class_folders(*, train: bool) -> Path:
    with _DOWNLOADING:
        if not folder_of(train=train).is_dir():
            _download()
    return folder_of(train=train)


def _download() -> None:
    """One archive holds both splits."""
    from torchvision.datasets import CIFAR10

    cache = check_folder(cache_folder())
    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache) as scratch:
        for train in (False, True):
            try:
                split = CIFAR10(scratch, train=train, download=True)
            except (OSError, RuntimeError) as error:
                raise InputError(
                    f"CIFAR-10 could not be downloaded ({error}). Use cifar10-samples or a folder."
                ) from error
            draft, folder = Path(scratch, "classes", str(train)), folder_of(train=train)
            with writing(folder):
                _write(split, draft, TRAINING_IMAGES if train else None)
                if not folder.is_dir():
                    draft.rename(folder)


def _write(split: Any, folder: Path, count: int | None) -> None:
    for name in split.classes:
        (folder / name).mkdir(parents=True)
    for index, (image, target) in enumerate(islice(split, count)):
        image.save(folder / split.classes[target] / f"{index:05d}.png")
