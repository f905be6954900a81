"""How a photo becomes a model's input."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import torch.nn.functional as F
from jaxtyping import Float
from PIL import Image
from torch import Tensor

from vitdemo.data.images import to_pixels

Pixels = Float[Tensor, "batch 3 h w"]
LONGEST_STRIP = 16  # the crop never reaches further out, and enlarging a thin strip is costly


@dataclass(frozen=True)
class Preprocess:
    """Sizes are (height, width). The photo is resized to `resize`, and its centre cut to `size`."""

    size: tuple[int, int]
    resize: tuple[int, int]
    keep_aspect: bool = False  # cover `resize` instead of squashing to it
    mean: tuple[float, ...] = (0.5, 0.5, 0.5)
    std: tuple[float, ...] = (0.5, 0.5, 0.5)
    interpolation: Literal["bilinear", "bicubic"] = "bicubic"

    @classmethod
    def from_timm(cls, config: dict[str, Any], size: tuple[int, int]) -> Self:
        height, width = (int(side / config["crop_pct"]) for side in size)
        return cls(
            size=size,
            resize=(height, width),
            keep_aspect=config["crop_mode"] != "squash",
            mean=tuple(config["mean"]),
            std=tuple(config["std"]),
            interpolation="bilinear" if config["interpolation"] == "bilinear" else "bicubic",
        )

    @classmethod
    def from_transformers(cls, processor: Any) -> Self:
        edge = processor.size.get("shortest_edge")
        size = resize = (
            (edge, edge) if edge else (processor.size["height"], processor.size["width"])
        )
        if getattr(processor, "do_center_crop", False):
            size = (processor.crop_size["height"], processor.crop_size["width"])
        elif edge and edge < 384 and getattr(processor, "crop_pct", None):  # ConvNeXt's rule
            resize = (int(edge / processor.crop_pct),) * 2
        return cls(
            size=size,
            resize=resize,
            keep_aspect=bool(edge),
            mean=tuple(processor.image_mean) if processor.do_normalize else (0.0,) * 3,
            std=tuple(processor.image_std) if processor.do_normalize else (1.0,) * 3,
            interpolation="bilinear" if processor.resample == 2 else "bicubic",
        )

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

    def view(self, image: Image.Image) -> Float[Tensor, "3 h w"]:
        """The photo as the model sees it, resized by Pillow as in the model's own library."""
        resized = self.resized(image)
        return to_pixels(resized.crop(self.crop_box(resized.height, resized.width)))

    def fit(self, pixels: Pixels) -> Pixels:
        """What `view` does, but differentiable. Pixels of the model's size pass as they are."""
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
