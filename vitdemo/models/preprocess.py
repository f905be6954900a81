"""How a photo becomes a model's input."""

from dataclasses import dataclass, fields, replace
from typing import Literal, Self

import torch.nn.functional as F
from jaxtyping import Float
from PIL import Image
from torch import Tensor

from vitdemo.data.images import Picture, size_of, to_image, to_pixels, with_channels

Pixels = Float[Tensor, "batch channels h w"]
Interpolation = Literal["bilinear", "bicubic", "nearest", "lanczos"]
IN_TORCH = {"nearest": "nearest-exact", "lanczos": "bicubic"}  # the nearest that has a gradient
MODEL_VIEW = "vitdemo_model_view"  # a PNG's text key: it is already resized and cropped
GPU_SHRINKS_BY = 8  # CUDA's antialiased resize fails on a shrink by some tens of times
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
    share: float | None = None  # of a side that the crop keeps, before `resize` was rounded
    rounds_down: bool = False  # an odd margin, as transformers does. torchvision rounds to even
    bgr: bool = False  # the network takes blue first. `mean` and `std` are still red first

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

    def resized_to(self, size: tuple[int, int], crop: float | None = None) -> "Preprocess":
        """For another input size, by default with the same share of the photo cropped away."""
        share = crop or self.crop
        height, width = (int(side / share + 1e-6) for side in size)
        return replace(self.portable(), size=size, resize=(height, width), share=share)

    def portable(self) -> "Preprocess":
        """As plain numbers, which a checkpoint can store."""
        return Preprocess(**{each.name: vars(self)[each.name] for each in fields(Preprocess)})

    @property
    def crop(self) -> float:
        return self.share or self.size[0] / self.resize[0]

    def __str__(self) -> str:
        return "; ".join(self.in_words().values())

    def in_words(self) -> dict[str, str]:
        """By the option that sets each."""
        height, width = self.size
        fit = "its shape kept" if self.keep_aspect else "the photo squashed"
        return {
            "mean": f"a mean of {', '.join(f'{value:g}' for value in self.mean)}",
            "std": f"a std of {', '.join(f'{value:g}' for value in self.std)}",
            "size": f"a size of {height if height == width else f'{height}x{width}'} px",
            "resize": fit,
            "crop": f"a centre crop of {self.crop:.1%}" if self.crop < 1 else "no margin cut",
            "interpolation": f"{self.interpolation} resizing",
        }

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
        whole = int if self.rounds_down else round
        top, left = whole((height - self.size[0]) / 2), whole((width - self.size[1]) / 2)
        return left, top, left + self.size[1], top + self.size[0]

    def framing(self, picture: Picture) -> Framing:
        frame = to_image(picture)
        is_view = isinstance(picture, Tensor) or MODEL_VIEW in picture.info
        if not (is_view and size_of(picture) == self.size):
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
        mode = IN_TORCH.get(self.interpolation, self.interpolation)
        shrink = max(pixels.shape[-2] / scaled[0], pixels.shape[-1] / scaled[1])
        # Before torch 2.14, Apple's GPU has no gradient for an antialiased resize.
        on_cpu = pixels.is_mps or (pixels.is_cuda and shrink > GPU_SHRINKS_BY)
        resizing = pixels.cpu() if on_cpu else pixels
        smooth = self.interpolation != "nearest"
        pixels = F.interpolate(resizing, scaled, mode=mode, antialias=smooth).to(pixels.device)
        left, top, right, bottom = self.crop_box(*scaled)
        return pixels[..., top:bottom, left:right].clamp(0, 1)

    def _scaled(self, height: int, width: int) -> tuple[int, int]:
        to_height, to_width = self.resize
        if not self.keep_aspect:
            return self.resize
        if height * to_width <= width * to_height:
            return to_height, width * to_height // height
        return height * to_width // width, to_width
