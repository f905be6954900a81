"""Images with more than 8 bits, or with floats, brought to 8 bits. Each says how."""

import re
import sys
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps

BITS = (8, 10, 12, 14, 16)
DARKEST_LEVELS = 32  # floats up to less than this are not taken for levels of 255
_DEEP = re.compile(r"^RGB;16([BLN])$")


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


def to_eight_bits(values: NDArray[Any]) -> tuple[Image.Image, str | None]:
    """The range is guessed from the values, since files do not record it."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
    is_float = values.dtype.kind == "f"
    note: str | None
    if is_float and low >= 0 and high <= 1:
        low, high, note = 0, 1, "Float pixels were read as running from 0 to 1."
    elif is_float and low >= 0 and DARKEST_LEVELS <= high <= 255:
        low, high, note = 0, 255, "Float pixels were read as running from 0 to 255."
    elif not is_float and low >= 0 and high < 2**16:
        bits = next(bits for bits in BITS if high < 2**bits)
        note = f"A deeper file held {bits}-bit data, so {2**bits - 1:,} was read as white."
        low, high, note = 0, 2**bits - 1, note if bits < 16 else None
    else:
        note = "Pixels with no usual range were stretched, from an image's least to its greatest."
    shares = (np.nan_to_num(values, nan=low, posinf=high, neginf=low) - low) / (high - low or 1)
    return Image.fromarray((255 * shares).round().astype(np.uint8)), note


def _raw_mode(arguments: Any) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)
