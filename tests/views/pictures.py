"""Telling from a canvas's pixels what is drawn on it."""

from base64 import b64decode
from io import BytesIO

import numpy as np
from matplotlib import colormaps
from PIL import Image

from vitdemo.evaluation.figures import DIVERGING, SEQUENTIAL

MAP_OPACITY = 0.62
TOLERANCE = 8  # levels; a browser does not resize as Pillow does


def opened(base64):
    return Image.open(BytesIO(b64decode(base64))).convert("RGB")


def drawn(canvas):
    return opened(canvas.evaluate("canvas => canvas.toDataURL()").partition(",")[2])


def _sampled(image, size):
    """The middle of the image as a canvas of this size shows it: a tiny one as blocks."""
    blocks = max(size) >= 6 * max(image.size)
    whole = image.resize(size, Image.Resampling.NEAREST if blocks else Image.Resampling.BILINEAR)
    samples = whole.convert("RGB").resize((61, 61), Image.Resampling.NEAREST)
    return np.asarray(samples, float)[12:-12, 12:-12].reshape(-1, 3)


def shows_photo(picture, photo):
    gaps = _sampled(picture, picture.size) - _sampled(photo, picture.size)
    return np.median(np.linalg.norm(gaps, axis=1)) < TOLERANCE


def shows_map(picture, photo):
    """Whether, with the grey photo taken away, what is left is several colours of a colour map."""
    grey = _sampled(photo.convert("L"), picture.size)
    left = _sampled(picture, picture.size) - (1 - MAP_OPACITY) * grey
    ramps = np.vstack([colormaps[name](range(256))[:, :3] for name in (SEQUENTIAL, DIVERGING)])
    gaps = np.linalg.norm(left[:, None] - 255 * MAP_OPACITY * ramps, axis=2)
    return np.median(gaps.min(1)) < TOLERANCE and np.ptp(left, axis=0).max() > 3 * TOLERANCE


def lines_of(view):
    """The points of each line in a view's charts."""
    read = "lines => lines.map((line) => [...line.points].map(({ x, y }) => [x, y]))"
    return view.locator("svg[role=img] polyline").evaluate_all(read)
