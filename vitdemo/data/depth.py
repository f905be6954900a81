"""Images with more than 8 bits, or with floats, brought to 8 bits.

Files do not record which value is white, so that is found from the values of a whole set.
"""

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps

from vitdemo.notices import About, Notice

Values = NDArray[Any]

BITS = (8, 10, 12, 14, 16)
DARKEST_LEVELS = 32  # floats up to less than this are not taken for levels of 255
_DEEP = re.compile(r"^RGB;16([BLN])$")


@dataclass(frozen=True)
class PixelRange:
    black: float
    white: float
    notice: Notice | None  # None for all 16 bits, which is what the format says

    @classmethod
    def around(cls, low: float, high: float, *, is_float: bool) -> Self:
        """The narrowest of the usual ranges that holds these values."""
        if is_float and low >= 0 and (high <= 1 or DARKEST_LEVELS <= high <= 255):
            white = 1 if high <= 1 else 255
            sentence = f"Float pixels were read as running from 0 to {white}."
            return cls(0, white, Notice(About.DATA, sentence))
        if not is_float and low >= 0 and high < 2**16:
            bits = next(bits for bits in BITS if high < 2**bits)
            white = 2**bits - 1
            sentence = f"The pixels hold {bits}-bit data, so {white:,} was read as white."
            return cls(0, white, Notice(About.DATA, sentence) if bits < 16 else None)
        sentence = f"The pixels were stretched, so that {low:,g} is black and {high:,g} is white."
        return cls(low, high, Notice(About.DATA, sentence))

    def to_eight_bits(self, values: Values) -> Image.Image:
        numbers = np.nan_to_num(values, nan=self.black, posinf=self.white, neginf=self.black)
        shares = (numbers.astype(float) - self.black) / (self.white - self.black or 1)
        return Image.fromarray((255 * shares.clip(0, 1)).round().astype(np.uint8))


class SharedRange:
    """One range for a set's whole numbers, and one for its floats.

    `deep_images` gives the values of the set's deep images. It is first called when one of them is
    opened, so a set of ordinary photos never pays for it.
    """

    def __init__(self, deep_images: Callable[[], Iterable[Values]] = tuple) -> None:
        self._deep_images = deep_images
        self._ranges: dict[bool, PixelRange] = {}  # by whether the values are floats

    @property
    def notices(self) -> tuple[Notice, ...]:
        """On the images that have been opened so far."""
        return tuple(each.notice for each in self._ranges.values() if each.notice)

    def range_for(self, values: Values) -> PixelRange:
        is_float = _is_float(values)
        if is_float not in self._ranges:
            others = (each for each in self._deep_images() if _is_float(each) == is_float)
            low, high = _extremes(chain([values], others))
            self._ranges[is_float] = PixelRange.around(low, high, is_float=is_float)
        return self._ranges[is_float]


def _is_float(values: Values) -> bool:
    return values.dtype.kind == "f"


def _extremes(images: Iterable[Values]) -> tuple[float, float]:
    found = []
    for values in images:
        if (finite := values[np.isfinite(values)]).size:
            found += [float(finite.min()), float(finite.max())]
            if values.dtype.kind == "u" and found[-1] >= 2 ** BITS[-2]:
                break  # it takes all 16 bits, whatever the other images hold
    return min(found, default=0), max(found, default=0)


def is_deep_grey(image: Image.Image) -> bool:
    """Pillow's `convert` would clip these rather than scale them."""
    return image.mode.startswith(("I", "F"))


def is_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Pillow reads only the high byte of these, which 12-bit data leaves nearly empty."""
    return bool(image.tile) and all(_DEEP.match(_raw_mode(tile.args)) for tile in image.tile)


def deep_colour(high: Image.Image, file: BinaryIO) -> NDArray[np.uint16]:
    """Decoded again as if its bytes were in the other order, it gives the low ones."""
    again = Image.open(file)
    is_big = _raw_mode(again.tile[0].args).replace("N", sys.byteorder[0].upper()).endswith("B")
    other = "RGB;16L" if is_big else "RGB;16B"
    again.tile = [
        tile._replace(args=other if isinstance(tile.args, str) else (other, *tile.args[1:]))  # type: ignore[index]
        for tile in again.tile
    ]
    return np.asarray(high, np.uint16) << 8 | np.asarray(ImageOps.exif_transpose(again))


def _raw_mode(arguments: Any) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)
