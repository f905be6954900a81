"""Finding the base of a fine-tuned model, also after the two were moved together."""

from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from vitdemo.errors import InputError
from vitdemo.models.base import Model
from vitdemo.models.files.checkpoint import CONFIG, Checksum, check_base, has_checksum
from vitdemo.models.loading import loadable

Base = TypeVar("Base", bound=Model)


def open_base(
    stored: str, checksum: Checksum | None, folder: Path, load: Callable[[str], Base]
) -> Base:
    """The model that `folder` was trained on. In a new place, only its checksum vouches for it."""
    is_path = bool(PureWindowsPath(stored).anchor)  # which reads the paths of any system
    first = load(loadable(stored)) if not is_path or Path(stored).exists() else None
    if first is not None and has_checksum(first, checksum):
        return first
    if is_path and checksum:
        for place in _places_near(folder.resolve(), stored):
            try:
                moved = load(str(place))
            except InputError:  # something else of that name
                continue
            if has_checksum(moved, checksum):
                return moved
    if first is None:
        raise InputError(
            f"{folder.name} was trained on {stored}, which is no longer there. Put that model "
            f'back, or write its new path under "base" in {CONFIG}.'
        )
    check_base(first, checksum, folder)
    return first


def _places_near(folder: Path, stored: str) -> Iterator[Path]:
    """Each ending of the stored path, below the folder and below each folder above it."""
    names = PureWindowsPath(stored).parts[1:]
    for above in (folder, *folder.parents):
        for start in range(len(names)):
            place = above.joinpath(*names[start:])
            if place not in (folder, Path(stored)) and place.exists():
                yield place
