"""A library's preprocessing, found by watching what it does to probe images.

No setting is read, so none can be overlooked. What is found is tested against the library.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import get_args

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from vitdemo.data.images import LEVELS, to_image, to_pixels
from vitdemo.errors import InputError, first_line
from vitdemo.models.preprocess import Interpolation, Preprocess
from vitdemo.notices import About, Notice

Process = Callable[[Image.Image], Tensor]  # from a photo to the network's input
SHAPES = ((427, 320), (333, 500))  # wide and tall
SAME_WITHIN = 0.6 / LEVELS  # root mean square. Two resizers that agree still round differently
OWN_WAY = Notice(
    About.PREPROCESSING,
    "Its library resizes in a way of its own, so photos go through the library. A tensor of "
    "another size, as in an attack at the images' own resolution, gets a close copy of that.",
)


@dataclass(frozen=True)
class ThroughLibrary(Preprocess):
    """Photos are resized by the library itself. Tensors get the closest resizing that we have."""

    view_of: Process = field(repr=False, kw_only=True)

    def resized(self, image: Image.Image) -> Image.Image:
        return to_image(self.view_of(image))


def probed(
    name: str, process: Process, channels: int, stated: Preprocess | None = None
) -> Preprocess:
    """The preprocessing that equals `process`. `stated` is what the library's settings suggest."""
    try:
        return _probed(lambda photo: process(to_mode(photo, channels)).float(), channels, stated)
    except Exception as error:  # a processor may raise anything
        raise InputError(
            f"The preprocessing of {name} cannot be followed: {first_line(error)}."
        ) from error


def to_mode(photo: Image.Image, channels: int) -> Image.Image:
    return photo.convert("RGB" if channels == 3 else "L")


def _probed(process: Process, channels: int, stated: Preprocess | None) -> Preprocess:
    photos = [_textured(shape) for shape in SHAPES]
    inputs = list(map(process, photos))
    if inputs[0].shape != inputs[1].shape:
        raise ValueError("the size of its input varies with the photo")
    if inputs[0].ndim != 3 or len(inputs[0]) != channels:
        raise ValueError(f"its input has the shape {tuple(inputs[0].shape)}, and is not an image")
    found = stated or _colours(process, inputs[0].shape)
    wanted = [_as_pixels(found, each) for each in inputs]
    if not all(each.min() > -0.01 and each.max() < 1.01 for each in wanted):
        raise ValueError("its colours depend on the whole photo")

    def view_of(photo: Image.Image) -> Tensor:
        return _as_pixels(found, process(photo))

    def error(guess: Preprocess) -> float:
        pairs = zip(map(guess.view, photos), wanted, strict=True)
        return max((ours - theirs).square().mean().sqrt().item() for ours, theirs in pairs)

    best = stated or _geometry(found, view_of, error)
    if error(best) <= SAME_WITHIN:
        return best
    for colour in ((20, 90, 200), (128, 128, 128)):
        flat = Image.new("RGB", SHAPES[0], colour)
        if not _middle(view_of(flat)).allclose(_middle(to_pixels(flat, channels)), atol=2 / LEVELS):
            raise ValueError("it changes colours in more ways than a mean and a std can")
    return ThroughLibrary(**vars(best), view_of=view_of)


def _colours(process: Process, shape: torch.Size) -> Preprocess:
    """Whatever rescaling and normalising it does comes to one mean and one std."""
    black, white, red = (
        _middle(process(Image.new("RGB", SHAPES[0], colour))).double()
        for colour in ("black", "white", "red")
    )
    if not (white != black).all():
        raise ValueError("its colours depend on the whole photo")
    bgr = bool(((red - black) / (white - black)).argmax() == 2)

    def red_first(values: Tensor) -> tuple[float, ...]:
        ordered = values.flip(0) if bgr else values
        return tuple(float(f"{value:.6g}") for value in ordered.tolist())

    std = 1 / (white - black)
    mean = 0 - black * std  # a plain minus would give -0
    size = (shape[1], shape[2])
    return Preprocess(size, size, mean=red_first(mean), std=red_first(std), bgr=bgr)


def _geometry(
    found: Preprocess, view_of: Process, error: Callable[[Preprocess], float]
) -> Preprocess:
    """The slope of a ramp tells each side's scale to a pixel or so, and trials do the rest."""
    wide_height, wide_width = _scaled(view_of, SHAPES[0])
    tall_height, tall_width = _scaled(view_of, SHAPES[1])
    keep_aspect = bool(abs(wide_width / tall_width - 1) > 0.05)
    if keep_aspect:  # each photo's shorter side has been fitted
        height, width = wide_height, tall_width
    else:
        height, width = (wide_height + tall_height) / 2, wide_width
    if found.size[0] == found.size[1] and abs(height - width) < 3:
        height = width = (height + width) / 2

    guesses = []
    for step, rounds_down in product((0, -1, 1), (True, False)):
        resize = max(round(height) + step, found.size[0]), max(round(width) + step, found.size[1])
        guesses.append(
            replace(found, keep_aspect=keep_aspect, rounds_down=rounds_down, resize=resize)
        )
    best = min(dict.fromkeys(guesses), key=error)
    return min((replace(best, interpolation=kind) for kind in get_args(Interpolation)), key=error)


def _scaled(view_of: Process, shape: tuple[int, int]) -> tuple[float, float]:
    """The height and width to which a photo of this shape is resized."""

    def viewed(ramp: Image.Image) -> Tensor:
        return view_of(ramp.resize(shape, Image.Resampling.BILINEAR).convert("RGB"))[0]

    downwards = Image.linear_gradient("L")
    across = downwards.transpose(Image.Transpose.TRANSPOSE)
    return _ramp_length(viewed(downwards).T), _ramp_length(viewed(across))


def _ramp_length(view: Tensor) -> float:
    """In how many pixels the middle row would go from black to white, had it not been cropped."""
    row = view[len(view) // 2]
    margin = len(row) // 8  # a filter bends the ramp at its ends
    inner = row[margin : len(row) - margin]
    slope = np.polyfit(range(len(inner)), inner.numpy(), 1)[0]
    return float(256 / LEVELS / max(slope, 1e-4))


def _as_pixels(preprocess: Preprocess, inputs: Tensor) -> Tensor:
    mean, std = (torch.tensor(each).view(-1, 1, 1) for each in (preprocess.mean, preprocess.std))
    inputs = inputs.flip(0) if preprocess.bgr else inputs
    return inputs * std + mean


def _middle(pixels: Tensor) -> Tensor:
    return pixels[:, pixels.shape[1] // 2, pixels.shape[2] // 2]


def _textured(shape: tuple[int, int]) -> Image.Image:
    """Blocks of random colour, whose edges show a shift of one pixel, or another filter."""
    levels = np.random.default_rng(0).integers(20, 236, (shape[1] // 7, shape[0] // 7, 3), np.uint8)
    return Image.fromarray(levels).resize(shape, Image.Resampling.NEAREST)
