"""The one image loader, and the conversions between images and pixels."""

import hashlib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from jaxtyping import Float, UInt8
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError
from torch import Tensor

from vitdemo.data.depth import SharedRange, Values, deep_colour, is_deep_colour, is_deep_grey
from vitdemo.errors import InputError

# A photo, or pixels in [0, 1] from memory, which are never rounded to a photo's 8 bits.
Picture = Image.Image | Float[Tensor, "channels h w"]

LEVELS = 255  # of an 8-bit file, above black
SCALED = "vitdemo_scaled"  # the key in an image's `info` of the notice on its range
MODEL_VIEW = "vitdemo_model_view"  # and of the mark that it is resized and cropped already
MAX_PIXELS = 110_000_000
LUMA = (0.299, 0.587, 0.114)
HEIC_SUFFIXES = {".heic", ".heif"}
SUFFIXES = HEIC_SUFFIXES | {
    *(".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".gif", ".webp", ".avif"),
    *(".bmp", ".tif", ".tiff", ".ppm", ".pgm"),
}
DEEP_SUFFIXES = {".png", ".tif", ".tiff", ".ppm", ".pgm"}
READS_HEIC = find_spec("pillow_heif") is not None

if READS_HEIC:
    import pillow_heif

    pillow_heif.register_heif_opener()

# Pillow warns from 89 megapixels, which phones pass. MAX_PIXELS is the limit that holds here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_image(path: str | Path, *, among: SharedRange | None = None) -> Image.Image:
    """An upright, full-size RGB image. Transparent parts become white.

    More than 8 bits are scaled by the range of the set that the image is `among`, or by its own.
    """
    return decode_image(Path(path), Path(path).name, among)


def decode_image(source: Path | bytes, name: str, among: SharedRange | None) -> Image.Image:
    with _opened(source, name) as (image, file):
        values = _deep_values(image, file)
        if values is None:
            return upright_rgb(image)
    return scaled(values, among)


def deep_values_of(sources: Iterable[Path | bytes]) -> Iterator[Values]:
    """Of the others, only the header is read. A file that cannot be read is passed over."""
    for source in sources:
        if isinstance(source, bytes) or source.suffix.lower() in DEEP_SUFFIXES:
            values = None
            with suppress(InputError), _opened(source, "") as (image, file):
                values = _deep_values(image, file)
            if values is not None:
                yield values


@contextmanager
def _opened(source: Path | bytes, name: str) -> Iterator[tuple[ImageFile.ImageFile, BinaryIO]]:
    try:
        # From a path Pillow maps the file, and then turns some TIFFs the wrong way.
        file = BytesIO(source) if isinstance(source, bytes) else source.open("rb")
        with file, Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image, file
    except Exception as error:  # each of Pillow's decoders has its own kinds
        raise InputError(f"{name} {_fault(source, Path(name).suffix.lower(), error)}.") from error


def _deep_values(image: ImageFile.ImageFile, file: BinaryIO) -> Values | None:
    if is_deep_grey(image):
        return np.asarray(ImageOps.exif_transpose(image))
    return deep_colour(upright_rgb(image), file) if is_deep_colour(image) else None


def _fault(source: Path | bytes, suffix: str, error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"is too large: the limit is {MAX_PIXELS // 10**6} megapixels"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be opened: {error.strerror.lower()}"
    if not isinstance(error, UnidentifiedImageError):
        return f"is truncated or damaged ({error})"
    if not (source if isinstance(source, bytes) else source.stat().st_size):
        return "is empty"
    if suffix in HEIC_SUFFIXES and not READS_HEIC:
        return "is a HEIC photo: run `pip install pillow-heif` to read those"
    if suffix in (".tif", ".tiff"):
        return "is not an image, or is a TIFF that cannot be read, as one of colour floats"
    return "is not an image"


def upright_rgb(image: Image.Image, among: SharedRange | None = None) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if is_deep_grey(image):
        return scaled(np.asarray(image), among)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def scaled(values: Values, among: SharedRange | None) -> Image.Image:
    """A lone image has no result to carry its notice, so that is raised as a warning."""
    pixel_range = (among or SharedRange()).range_for(values)
    image = upright_rgb(pixel_range.to_eight_bits(values))
    if pixel_range.notice:
        image.info[SCALED] = pixel_range.notice
        if among is None:
            warnings.warn(str(pixel_range.notice), stacklevel=1)
    return image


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
    if not isinstance(picture, Tensor) and MODEL_VIEW in picture.info:
        content += MODEL_VIEW.encode()
    return hashlib.sha256(repr(size_of(picture)).encode() + content).hexdigest()
