"""Defences that change an image before the model sees it. A defence is a model around a model.

Where a defence has no useful gradient, the backward pass treats it as the identity. That is BPDA
(Athalye et al. 2018), and it is how an attacker who knows of the defence gets through it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO

import torch
from PIL import Image
from torch import Tensor, nn

from vitdemo.caller import setting
from vitdemo.data.images import to_image, to_pixels
from vitdemo.errors import InputError
from vitdemo.models.base import Logits
from vitdemo.models.hardware import Forward
from vitdemo.models.preprocess import Pixels

BLUR_REACH = 3  # standard deviations


def straight_through(value: Tensor, gradient_from: Tensor) -> Tensor:
    """Exactly `value` in the forward pass, and `gradient_from` in the backward pass."""
    return value.detach() + (gradient_from - gradient_from.detach())


def jpeg(pixels: Pixels, quality: float) -> Pixels:
    decoded = []
    for image in pixels.detach().cpu():
        file = BytesIO()
        to_image(image).save(file, "JPEG", quality=int(quality))
        decoded.append(to_pixels(Image.open(file), len(image)))
    return straight_through(torch.stack(decoded).to(pixels), pixels)


def fewer_bits(pixels: Pixels, bits: float) -> Pixels:
    highest = 2**bits - 1
    return straight_through((pixels * highest).round() / highest, pixels)


def blur(pixels: Pixels, sigma: float) -> Pixels:
    from torchvision.transforms.functional import gaussian_blur

    reach = min(max(1, round(BLUR_REACH * sigma)), min(pixels.shape[-2:]) - 1)
    return gaussian_blur(pixels, 2 * reach + 1, sigma).clamp(0, 1)


def noise(pixels: Pixels, sigma: float) -> Pixels:
    return (pixels + sigma * torch.randn_like(pixels)).clamp(0, 1)


@dataclass(frozen=True)
class Kind:
    title: str  # with a place for the strength
    transform: Callable[[Pixels, float], Pixels]
    usual: float
    least: float
    most: float
    whole: bool = False  # its strength is a whole number
    random: bool = False


DEFENCES = {
    "jpeg": Kind("JPEG at quality {:g}", jpeg, usual=75, least=1, most=100, whole=True),
    "bits": Kind("a depth of {:g} bits", fewer_bits, usual=3, least=1, most=8, whole=True),
    "blur": Kind("a blur of {:g} px", blur, usual=1, least=0.1, most=10),
    "noise": Kind("noise of {:g}", noise, usual=0.1, least=0.001, most=1, random=True),
}


@dataclass(frozen=True)
class Defence:
    kind: Kind
    strength: float

    def __call__(self, pixels: Pixels) -> Pixels:
        return self.kind.transform(pixels, self.strength)

    def __str__(self) -> str:
        return self.kind.title.format(self.strength)


class Defended(nn.Module):
    def __init__(self, model: Forward, defence: Defence) -> None:
        super().__init__()
        self.model = model
        self.defence = defence

    def forward(self, pixels: Pixels) -> Logits:
        return self.model(self.defence(pixels))


def parse_defence(text: str) -> Defence:
    """From a name and a strength, as in "jpeg:75". A name alone takes its usual strength."""
    name, _, number = str(text).lower().partition(":")
    kind = DEFENCES.get(name.strip())
    if kind is None:
        choices = ", ".join(f"{name}:{kind.usual:g}" for name, kind in DEFENCES.items())
        raise InputError(f'{setting("defence")} cannot be "{text}". Choose from {choices}.')
    numbers = "a whole number" if kind.whole else "a number"
    advice = f'{name} takes {numbers} from {kind.least:g} to {kind.most:g}, not "{number}".'
    try:
        strength = float(number or kind.usual)
    except ValueError as error:
        raise InputError(advice) from error
    if not kind.least <= strength <= kind.most or (kind.whole and not strength.is_integer()):
        raise InputError(advice)
    return Defence(kind, strength)
