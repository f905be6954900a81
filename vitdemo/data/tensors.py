"""Images that are in memory: tensors, arrays and PIL images."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from vitdemo.data.depth import SharedRange, Values, is_deep_grey
from vitdemo.data.images import LEVELS, Picture, decode_image, deep_values_of, scaled, upright_rgb
from vitdemo.errors import InputError

ROUNDING = 1e-4  # what a resize may leave outside [0, 1]


def as_picture(image: object, among: SharedRange | None = None) -> Picture:
    """An image in any form, as its file would open. A tensor keeps its exact values."""
    if (source := _file_of(image)) is not None:
        return decode_image(source, source.name if isinstance(source, Path) else "An image", among)
    if isinstance(image, Image.Image):
        return upright_rgb(image, among)
    if not isinstance(image, Tensor | np.ndarray):
        raise InputError(
            f"An image is a path, a PIL image, an array or a tensor, not a {type(image).__name__}."
        )
    channels_last = _has_channels_last(image)
    if (values := _deep_values(image)) is not None:
        return scaled(values, among)
    if isinstance(image, np.ndarray) and image.dtype == np.uint8 and channels_last:
        return upright_rgb(Image.fromarray(_as_pillow_has_it(image)))
    pixels = torch.tensor(image.copy()) if isinstance(image, np.ndarray) else image.detach().cpu()
    return _checked(torch.atleast_3d(pixels).permute(2, 0, 1) if channels_last else pixels)


def deep_values_in(images: Iterable[object]) -> Iterator[Values]:
    """Those of the images that have more than 8 bits."""
    for image in images:
        if (source := _file_of(image)) is not None:
            yield from deep_values_of([source])
        elif (values := _deep_values(image)) is not None:
            yield values


def is_in_memory(value: object) -> bool:
    return isinstance(value, Image.Image) or getattr(value, "ndim", 0) >= 2


def _file_of(image: Any) -> Path | bytes | None:
    """The `datasets` library holds an undecoded image as its bytes and its path."""
    if isinstance(image, Mapping):
        image = image.get("bytes") or image.get("path")
    if isinstance(image, str | Path):
        return Path(image).expanduser()
    return image if isinstance(image, bytes) else None


def _has_channels_last(image: Tensor | Values) -> bool:
    """Where both ends could be channels, an array has them last and a tensor first."""
    shape = tuple(image.shape)
    is_array = isinstance(image, np.ndarray)
    first = len(shape) == 3 and shape[0] in (1, 3)
    last = len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3))
    last = last or (is_array and image.dtype == np.uint8 and shape[2:] == (4,))
    if not (first or last) or 0 in shape:
        raise InputError(
            "An image has the shape (channels, height, width) or (height, width, channels), with "
            f"1 or 3 channels, and not {shape}."
        )
    return last and (is_array or not first)


def _deep_values(image: object) -> Values | None:
    if isinstance(image, Image.Image):
        return np.asarray(image) if is_deep_grey(image) else None
    if isinstance(image, Tensor | np.ndarray) and str(image.dtype).endswith("uint16"):
        values = image.cpu().numpy() if isinstance(image, Tensor) else image
        return _as_pillow_has_it(values if _has_channels_last(image) else values.transpose(1, 2, 0))
    return None


def _as_pillow_has_it(values: Values) -> Values:
    return values[..., 0] if values.shape[2:] == (1,) else values


def _checked(pixels: Tensor) -> Tensor:
    pixels = pixels / LEVELS if pixels.dtype == torch.uint8 else pixels.float()
    low, high = (end.item() for end in pixels.aminmax())
    if not -ROUNDING <= low <= high <= 1 + ROUNDING:
        remedy = "Leave normalising to the model: give its mean and std to vitdemo.wrap."
        if low >= 0 and 10 < high <= LEVELS:
            remedy = "Divide them by 255, or give them as uint8."
        raise InputError(
            f"Pixels have to lie in [0, 1], and these run from {low:.3g} to {high:.3g}. {remedy}"
        )
    return pixels.clamp(0, 1).contiguous()
