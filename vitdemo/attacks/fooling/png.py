"""An attacked image as a file, and the way back from that file to a model."""

from io import BytesIO

import torch.nn.functional as F
from PIL.PngImagePlugin import PngInfo

from vitdemo.attacks.defences import straight_through
from vitdemo.data.images import LEVELS, to_image
from vitdemo.models.preprocess import IN_TORCH, MODEL_VIEW, Pixels, Preprocess

MARK_VERSION = "1"


def rounded(pixels: Pixels) -> Pixels:
    """On the 8-bit grid."""
    return (pixels.clamp(0, 1) * LEVELS).round() / LEVELS


def as_png(pixels: Pixels, preprocess: Preprocess) -> bytes:
    """An image of the model's size is marked as such, so that our reader does not crop it again."""
    text, file = PngInfo(), BytesIO()
    if pixels.shape[-2:] == preprocess.size:
        text.add_text(MODEL_VIEW, MARK_VERSION)
    to_image(pixels[0]).save(file, "PNG", pnginfo=text)
    return file.getvalue()


def is_resampled(preprocess: Preprocess) -> bool:
    """Whether the model's own library enlarges and crops even an image of the model's size."""
    return preprocess.resize != preprocess.size


def as_a_new_photo(pixels: Pixels, preprocess: Preprocess) -> Pixels:
    """What the model is given where the file is resized and cropped, as any photo is.

    The values are exactly Pillow's. The gradient is that of the same steps in torch.
    """
    exact = preprocess.view(to_image(pixels[0]))[None].to(pixels.device)
    if pixels.shape[-2:] == preprocess.size:  # `fit` would let it pass
        mode = IN_TORCH.get(preprocess.interpolation, preprocess.interpolation)
        pixels = F.interpolate(pixels, preprocess.resize, mode=mode)
    return straight_through(exact, preprocess.fit(pixels))
