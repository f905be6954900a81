"""How a photo becomes a model's input."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import torch.nn.functional as F
from jaxtyping import Float
from PIL import Image
from torch import Tensor

from vitdemo.data.images import Picture, size_of, to_image, to_pixels, with_channels

Pixels = Float[Tensor, "batch channels h w"]
Interpolation = Literal["bilinear", "bicubic"]
LONGEST_STRIP = 16  # the crop never reaches further out, and enlarging a thin strip is costly


@dataclass(frozen=True)
class Framing:
    """A photo at the model's scale. Maps cover `box`, and the model never saw the rest."""

    frame: Image.Image
    box: tuple[int, int, int, int]
    stretch: float = 1.0  # widened by this, a squashed frame has the photo's own shape again


@dataclass(frozen=True)
class Preprocess:
    """Sizes are (height, width). The photo is resized to `resize`, and its centre cut to `size`."""

    size: tuple[int, int]
    resize: tuple[int, int]
    keep_aspect: bool = False  # cover `resize` instead of squashing to it
    mean: tuple[float, ...] = (0.5, 0.5, 0.5)
    std: tuple[float, ...] = (0.5, 0.5, 0.5)
    interpolation: Interpolation = "bicubic"

    @classmethod
    def plain(
        cls, size: tuple[int, int], channels: int, interpolation: Interpolation = "bilinear"
    ) -> Self:
        """Squashes to `size`, and leaves the pixels in [0, 1]."""
        return cls(size, size, interpolation=interpolation).unnormalised(channels)

    def unnormalised(self, channels: int) -> Self:
        return replace(self, mean=(0.0,) * channels, std=(1.0,) * channels)

    @property
    def channels(self) -> int:
        return len(self.mean)

    def resized_to(self, size: tuple[int, int]) -> Self:
        """For another input size, with the same share of the photo cropped away."""
        height, width = (int(side / self.crop) for side in size)
        return replace(self, size=size, resize=(height, width))

    @property
    def crop(self) -> float:
        """The share of a side that is kept. timm's shares are multiples of 1/40."""
        return round(40 * self.size[0] / self.resize[0]) / 40

    def resized(self, image: Image.Image) -> Image.Image:
        """The photo at the model's scale, before the crop."""
        if self.keep_aspect:
            longest = LONGEST_STRIP * min(image.size)
            width, height = (min(side, longest) for side in image.size)
            left, top = (image.width - width) // 2, (image.height - height) // 2
            image = image.crop((left, top, left + width, top + height))
        height, width = self._scaled(image.height, image.width)
        return image.resize((width, height), Image.Resampling[self.interpolation.upper()])

    def crop_box(self, height: int, width: int) -> tuple[int, int, int, int]:
        """Left, top, right and bottom of what the model sees in a resized photo."""
        top, left = round((height - self.size[0]) / 2), round((width - self.size[1]) / 2)
        return left, top, left + self.size[1], top + self.size[0]

    def framing(self, picture: Picture) -> Framing:
        frame = to_image(picture)
        if not (isinstance(picture, Tensor) and size_of(picture) == self.size):
            frame = self.resized(frame)
        height, width = size_of(picture)
        shape = min(max(width / height, 1 / LONGEST_STRIP), LONGEST_STRIP)
        stretch = 1.0 if self.keep_aspect else shape * frame.height / frame.width
        return Framing(frame, self.crop_box(frame.height, frame.width), stretch)

    def view(self, picture: Picture) -> Float[Tensor, "channels h w"]:
        """What the model sees. Pillow resizes a photo, as in the model's own library."""
        if isinstance(picture, Tensor):
            return self.fit(picture[None])[0]
        framing = self.framing(picture)
        return to_pixels(framing.frame.crop(framing.box), self.channels)

    def fit(self, pixels: Pixels) -> Pixels:
        """What `view` does, but differentiable. Pixels of the model's size pass as they are."""
        pixels = with_channels(pixels, self.channels)
        if pixels.shape[-2:] == self.size:
            return pixels
        scaled = self._scaled(*pixels.shape[-2:])
        pixels = F.interpolate(pixels, scaled, mode=self.interpolation, antialias=True)
        left, top, right, bottom = self.crop_box(*scaled)
        return pixels[..., top:bottom, left:right].clamp(0, 1)

    def _scaled(self, height: int, width: int) -> tuple[int, int]:
        to_height, to_width = self.resize
        if not self.keep_aspect:
            return self.resize
        if height * to_width <= width * to_height:
            return to_height, width * to_height // height
        return height * to_width // width, to_width
