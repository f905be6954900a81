"""The one image loader, and the conversions between images and pixels."""

import hashlib
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, UInt8
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from torch import Tensor

from vitdemo.data.depth import deep_colour, is_deep_colour, to_eight_bits
from vitdemo.errors import InputError

# A photo, or pixels in [0, 1] from memory, which are never rounded to a photo's 8 bits.
Picture = Image.Image | Float[Tensor, "channels h w"]

LEVELS = 255  # of an 8-bit file, above black
SCALED = "vitdemo_scaled"  # the key in an image's `info` that says how it came to 8 bits
MAX_PIXELS = 110_000_000
LUMA = (0.299, 0.587, 0.114)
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
        # From a path Pillow maps the file, and then turns some TIFFs the wrong way.
        with path.open("rb") as file, Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            is_deep, upright = is_deep_colour(image), upright_rgb(image)
            return _scaled(deep_colour(upright, file)) if is_deep else upright
    except Exception as error:  # each of Pillow's decoders has its own kinds
        raise InputError(f"{path.name} {_fault(path, error)}.") from error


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
    if path.suffix.lower() in (".tif", ".tiff"):
        return "is not an image, or is a TIFF that cannot be read, as one of colour floats"
    return "is not an image"


def upright_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # which `convert` would clip rather than scale
        return _scaled(np.asarray(image))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _scaled(values: NDArray[Any]) -> Image.Image:
    image, note = to_eight_bits(values)
    if note:
        image.info[SCALED] = note
        warnings.warn(note, stacklevel=1)  # from one place, so a whole set gives it once
    return image.convert("RGB")


def to_pixels(picture: Picture, channels: int = 3) -> Float[Tensor, "channels h w"]:
    if isinstance(picture, Tensor):
        return with_channels(picture, channels)
    levels = np.atleast_3d(np.array(picture if channels == 3 else picture.convert("L")))
    return torch.from_numpy(levels).permute(2, 0, 1).contiguous() / LEVELS


def to_levels(pixels: Tensor) -> UInt8[Tensor, "..."]:
    return (pixels.clamp(0, 1) * LEVELS).round().byte()


def with_channels(pixels: Float[Tensor, "*batch c h w"], channels: int) -> Tensor:
    """Grey as colour or colour as grey, with the weights that Pillow uses."""
    if pixels.shape[-3] == channels:
        return pixels
    if channels == 1:
        return (pixels * pixels.new_tensor(LUMA).view(3, 1, 1)).sum(-3, keepdim=True)
    return pixels.repeat_interleave(3, -3)


def to_image(picture: Picture) -> Image.Image:
    if not isinstance(picture, Tensor):
        return picture
    levels = to_levels(with_channels(picture.detach().cpu(), 3))
    return Image.fromarray(levels.permute(1, 2, 0).numpy())


def size_of(picture: Picture) -> tuple[int, int]:
    """Height and width."""
    if isinstance(picture, Tensor):
        return picture.shape[1], picture.shape[2]
    return picture.height, picture.width


def digest_of(picture: Picture) -> str:
    content = picture.numpy().tobytes() if isinstance(picture, Tensor) else picture.tobytes()
    return hashlib.sha256(repr(size_of(picture)).encode() + content).hexdigest()
