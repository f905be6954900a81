"""How the size of a change to an image is measured."""

import math
from collections.abc import Sequence
from typing import Protocol, TypeVar

import torch
from jaxtyping import Float
from torch import Tensor

from vitdemo.data.images import LEVELS
from vitdemo.models.preprocess import Pixels

PerImage = Float[Tensor, " batch"]
Budget = TypeVar("Budget", float, Tensor)
TINY = 1e-30  # in place of a zero that would be divided by


class Norm(Protocol):
    title: str
    unit: float  # what an epsilon of 1 is, on pixels in [0, 1]
    unit_name: str
    suffix: str  # after an epsilon in a sentence
    usual: float  # the largest of the default epsilons: no undefended model stands it
    most: float

    def radius(self, epsilon: Budget) -> Budget:
        return epsilon * self.unit

    def text(self, epsilon: float) -> str:
        return f"{written(epsilon)}{self.suffix}"

    def size(self, change: Pixels) -> PerImage: ...

    def steepest(self, gradient: Pixels) -> Pixels:
        """The change of size 1 that goes furthest along the gradient."""

    def project(self, attacked: Pixels, clean: Pixels, radius: float | Tensor) -> Pixels:
        """Pulled back to a valid image within `radius` of the clean one."""

    def to_levels(self, attacked: Pixels, clean: Pixels, radius: float) -> Pixels:
        """On the 8-bit grid, which `clean` lies on, and still within `radius`."""

    def file_epsilons(self, held: float, broke: float) -> Sequence[float]:
        """The budgets to try for an 8-bit file, given the stops that a sweep found."""

    def slope(self, gradient: Pixels) -> PerImage:
        """What a change of size 1 can do to a linear function with this gradient."""
        return (gradient * self.steepest(gradient)).sum((1, 2, 3))


class LInfinity(Norm):
    """The largest change to any pixel. Epsilon counts the levels of an 8-bit file."""

    title, unit, unit_name, suffix = "L-infinity", 1 / LEVELS, "in 255ths", "/255"
    usual, most = 16.0, LEVELS

    def size(self, change: Pixels) -> PerImage:
        return change.abs().amax((1, 2, 3))

    def steepest(self, gradient: Pixels) -> Pixels:
        return gradient.sign()

    def project(self, attacked: Pixels, clean: Pixels, radius: float | Tensor) -> Pixels:
        return attacked.clamp(clean - radius, clean + radius).clamp(0, 1)

    def to_levels(self, attacked: Pixels, clean: Pixels, radius: float) -> Pixels:
        whole = math.floor(radius * LEVELS + 1e-4) / LEVELS
        return (self.project(attacked, clean, whole) * LEVELS).round() / LEVELS

    def file_epsilons(self, held: float, broke: float) -> Sequence[float]:
        return range(math.floor(held) + 1, math.ceil(max(broke, self.usual)) + 1)


class L2(Norm):
    """The length of the change, as a vector of all the pixels in [0, 1]."""

    title, unit, unit_name, suffix = "L2", 1.0, "as an L2 distance", ""
    usual, most = 4.0, 1000

    def size(self, change: Pixels) -> PerImage:
        return torch.linalg.vector_norm(change, dim=(1, 2, 3))

    def steepest(self, gradient: Pixels) -> Pixels:
        # Scaled twice, since the squares of a faint gradient underflow.
        gradient = gradient / per_pixel(LINF.size(gradient).clamp(min=TINY))
        return gradient / per_pixel(self.size(gradient).clamp(min=TINY))

    def project(self, attacked: Pixels, clean: Pixels, radius: float | Tensor) -> Pixels:
        change = attacked.clamp(0, 1) - clean  # first, so that no budget is spent beyond white
        shrink = (radius / per_pixel(self.size(change).clamp(min=TINY))).clamp(max=1)
        return (clean + shrink * change).clamp(0, 1)

    def to_levels(self, attacked: Pixels, clean: Pixels, radius: float) -> Pixels:
        """Rounding may lengthen a change, so this bisects for the longest multiple that fits."""
        change = (attacked - clean) * LEVELS
        fits, too_long = (clean.new_full((len(clean), 1, 1, 1), end) for end in (0, 64))
        for _ in range(18):
            scale = (fits + too_long) / 2
            within = per_pixel(self.size((scale * change).round()) <= radius * LEVELS)
            fits, too_long = scale.where(within, fits), too_long.where(within, scale)
        return (clean * LEVELS + (fits * change).round()).round().clamp(0, LEVELS) / LEVELS

    def file_epsilons(self, held: float, broke: float) -> Sequence[float]:
        larger = (broke * 2 ** (count / 2) for count in range(1, 20))
        return [broke, *(epsilon for epsilon in larger if epsilon <= self.usual)]


LINF = LInfinity()
NORMS: dict[str, Norm] = {"linf": LINF, "l2": L2()}


def written(epsilon: float) -> str:
    """The one way in which an epsilon is shown: three significant digits, halves rounded up."""
    return f"{float(f'{epsilon * (1 + 1e-9):.3g}'):g}"


def per_pixel(values: PerImage) -> Float[Tensor, "batch 1 1 1"]:
    return values.view(-1, 1, 1, 1)
