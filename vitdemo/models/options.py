"""What the user says about a model, where its files do not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypedDict, get_args

import numpy as np

from vitdemo.caller import setting
from vitdemo.errors import InputError, check_choice, check_range
from vitdemo.models.preprocess import Interpolation, Preprocess
from vitdemo.notices import About, Notice

PerChannel = float | Sequence[float] | str
Size = int | tuple[int, int] | str
SIZES = range(8, 2049)
NORMALISES_ITSELF = Notice(
    About.PREPROCESSING,
    "It normalises its input itself, so that is done once, with its own values.",
)
RESIZES = ("squash", "crop")


class FurtherKeywords(TypedDict, total=False):
    """How a photo is fitted to a model's size, and what the outputs mean."""

    resize: str | None
    crop: float | str | None
    interpolation: str | None
    multi_label: bool | None


@dataclass(frozen=True)
class ModelOptions:
    """None is not given."""

    arch: str | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    size: tuple[int, int] | None = None  # height and width
    resize: str | None = None
    crop: float | None = None
    interpolation: Interpolation | None = None
    multi_label: bool | None = None

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From numbers, or from what was typed."""
        readers: dict[str, Any] = {
            "mean": _channels,
            "std": _channels,
            "size": _sides,
            "crop": _share,
        }
        values: dict[str, Any] = {
            k: v.strip() or None if isinstance(v, str) else v for k, v in given.items()
        }
        values = {key: value for key, value in values.items() if value is not None}
        return cls(**values | {key: readers[key](values[key]) for key in readers.keys() & values})

    def __post_init__(self) -> None:
        for name, values in (("mean", self.mean), ("std", self.std)):
            if values and (len(values) not in (1, 3) or not all(0 <= v <= 1 for v in values)):
                raise InputError(f'The {name} is one or three numbers from 0 to 1, as in "0.5".')
        if self.std and not all(self.std):
            raise InputError("A std cannot be 0.")
        if self.size and any(side not in SIZES for side in self.size):
            raise InputError(f"The size must be from {SIZES[0]} to {SIZES[-1]} px.")
        check_choice("resize", self.resize or RESIZES[0], RESIZES)
        check_choice("interpolation", self.interpolation or "bicubic", get_args(Interpolation))
        check_range("crop", 1 if self.crop is None else self.crop, 0.1, 1)

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def code(self) -> tuple[str, str] | None:
        """The file and the name in it, if `arch` is the user's own code."""
        found = re.fullmatch(r"(.+\.py):(.*)", self.arch or "", re.IGNORECASE)
        return (found[1], found[2]) if found else None

    def over(self, other: "ModelOptions") -> "ModelOptions":
        return replace(other, **self.given)

    def applied(self, preprocess: Preprocess) -> Preprocess:
        """`preprocess`, with what was given in place of its own. To squash is to cut nothing."""

        def spread(values: tuple[float, ...]) -> tuple[float, ...]:
            if len(values) > preprocess.channels:
                raise InputError("A model with one channel takes one mean and one std.")
            return values * (preprocess.channels // len(values))

        size = self.size or preprocess.size
        if size != preprocess.size or self.resize or self.crop or self.interpolation:
            crop = self.crop or (1.0 if self.resize == "squash" else None)
            preprocess = replace(
                preprocess.resized_to(size, crop),
                keep_aspect=self.resize == "crop" if self.resize else preprocess.keep_aspect,
                interpolation=self.interpolation or preprocess.interpolation,
            )
        mean, std = spread(self.mean or preprocess.mean), spread(self.std or preprocess.std)
        return replace(preprocess, mean=mean, std=std)

    def check_not_twice(self, name: str, given: "ModelOptions") -> None:
        """These are the values of a model's own layer. Others on top would normalise twice."""
        for own, asked, none in ((self.mean, given.mean, 0), (self.std, given.std, 1)):
            if own and asked and not (np.allclose(own, asked, atol=1e-3) or set(asked) == {none}):
                flags = f"{setting('mean')} and {setting('std')}"
                raise InputError(f"{name} normalises its input itself. Leave out {flags}.")

    def assumed(self, preprocess: Preprocess) -> str:
        """In words, what is in force without having been given."""
        known = {*self.given, *["crop"] * (self.resize == "squash")}
        parts = self.applied(preprocess).in_words().items()
        return "; ".join(text for name, text in parts if name not in known)


NO_OPTIONS = ModelOptions()


def _sides(size: Size) -> tuple[int, int]:
    parts = re.split(r"\s*[x×X,]\s*", size) if isinstance(size, str) else np.ravel(size).tolist()
    if len(parts) not in (1, 2) or not all(str(part).isdecimal() for part in parts):
        forms = 'as in "224", or a height and a width, as in "256x128"'
        raise InputError(f'The size is a whole number of pixels, {forms}, and not "{size}".')
    return int(parts[0]), int(parts[-1])


def _share(crop: float | str) -> float:
    try:
        return float(crop)
    except ValueError as error:
        raise InputError(f'{setting("crop")} is a share, as in 0.875, and not "{crop}".') from error


def _channels(given: PerChannel) -> tuple[float, ...] | None:
    """Also as typed or pasted from code: "0.5", "0.485 0.456 0.406" or "[0.485, 0.456, 0.406]"."""
    parts = given.strip("[]() ").replace(",", " ").split() if isinstance(given, str) else given
    try:
        return tuple(np.asarray(parts, float).ravel().tolist()) or None
    except (ValueError, TypeError) as error:
        raise InputError(f'"{given}" is not one or three numbers, as in "0.5,0.5,0.5".') from error
