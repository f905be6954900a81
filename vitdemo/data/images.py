"""The one image loader, and the conversions between images and pixels."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from PIL import Image, ImageOps, UnidentifiedImageError
from torch import Tensor

from vitdemo.errors import InputError

MAX_PIXELS = 110_000_000
HEIC_SUFFIXES = {".heic", ".heif"}
SUFFIXES = HEIC_SUFFIXES | {
    *(".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".gif", ".webp", ".avif"),
    *(".bmp", ".tif", ".tiff", ".ppm", ".pgm"),
}
READS_HEIC = find_spec("pillow_heif") is not None

if READS_HEIC:
    import pillow_heif

    pillow_heif.register_heif_opener()

# Pillow warns from 89 megapixels, which phones pass. MAX_PIXELS is the limit that holds here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_image(path: str | Path) -> Image.Image:
    """An upright, full-size RGB image. Transparent parts become white."""
    path = Path(path)
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            return _to_rgb(ImageOps.exif_transpose(image))
    except Exception as error:  # each of Pillow's decoders has its own kinds
        raise InputError(f"{path.name} {_fault(path, error)}.") from error


class ImageFiles:
    """Images that are opened one at a time, since a folder of phone photos would fill memory."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        open_image(paths[0])  # a mistyped name should not have to wait for a model to load

    def __iter__(self) -> Iterator[Image.Image]:
        return map(open_image, self.paths)


def _fault(path: Path, error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"is too large: the limit is {MAX_PIXELS // 10**6} megapixels"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be opened: {error.strerror.lower()}"
    if not isinstance(error, UnidentifiedImageError):
        return f"is truncated or damaged ({error})"
    if path.stat().st_size == 0:
        return "is empty"
    if path.suffix.lower() in HEIC_SUFFIXES and not READS_HEIC:
        return "is a HEIC photo: run `pip install pillow-heif` to read those"
    return "is not an image"


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip rather than scale
        grey = np.asarray(image).clip(0, 65535) / 257
        image = Image.fromarray(grey.round().astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def to_pixels(image: Image.Image) -> Float[Tensor, "3 h w"]:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous() / 255


def to_image(pixels: Float[Tensor, "3 h w"]) -> Image.Image:
    levels = (pixels.detach().cpu().clamp(0, 1) * 255).round().byte()
    return Image.fromarray(levels.permute(1, 2, 0).numpy())


def digest_of(image: Image.Image) -> str:
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()
