"""What the user says about a model, where its files do not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vitdemo.errors import InputError
from vitdemo.models.preprocess import Preprocess

PerChannel = float | Sequence[float] | str
SIZES = range(8, 2049)


@dataclass(frozen=True)
class ModelOptions:
    arch: str | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    size: int | None = None

    @classmethod
    def of(
        cls,
        arch: str | None = None,
        mean: PerChannel | None = None,
        std: PerChannel | None = None,
        size: int | str | None = None,
    ) -> Self:
        """From numbers, or from what was typed."""
        return cls((arch or "").strip() or None, _channels(mean), _channels(std), _side(size))

    def __post_init__(self) -> None:
        for name, values in (("mean", self.mean), ("std", self.std)):
            if values and (len(values) not in (1, 3) or not all(0 <= v <= 1 for v in values)):
                raise InputError(f'The {name} is one or three numbers from 0 to 1, as in "0.5".')
        if self.std and not all(self.std):
            raise InputError("A std cannot be 0.")
        if self.size is not None and self.size not in SIZES:
            raise InputError(f"The size must be from {SIZES[0]} to {SIZES[-1]} px.")

    def normalising(self, preprocess: Preprocess) -> Preprocess:
        """`preprocess`, with the mean and std that were given in place of its own."""

        def spread(values: tuple[float, ...]) -> tuple[float, ...]:
            if len(values) > preprocess.channels:
                raise InputError("A model with one channel takes one mean and one std.")
            return values * (preprocess.channels // len(values))

        mean, std = spread(self.mean or preprocess.mean), spread(self.std or preprocess.std)
        return replace(preprocess, mean=mean, std=std)


NO_OPTIONS = ModelOptions()


def _side(size: int | str | None) -> int | None:
    if not isinstance(size, str):
        return size
    if size.strip() and not size.strip().isdecimal():
        raise InputError(f'The size is a whole number of pixels, as in "224", and not "{size}".')
    return int(size) if size.strip() else None


def _channels(given: PerChannel | None) -> tuple[float, ...] | None:
    """Also as typed or pasted from code: "0.5", "0.485 0.456 0.406" or "[0.485, 0.456, 0.406]"."""
    if given is None:
        return None
    parts = given.strip("[]() ").replace(",", " ").split() if isinstance(given, str) else given
    try:
        return tuple(np.asarray(parts, float).ravel().tolist()) or None
    except (ValueError, TypeError) as error:
        raise InputError(f'"{given}" is not one or three numbers, as in "0.5,0.5,0.5".') from error
