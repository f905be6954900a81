"""The norms in which an epsilon is stated: their units, their balls, and their 8-bit images."""

import math
from collections.abc import Sequence
from typing import Protocol, TypeVar

import torch
from torch import Tensor

from vitdemo.attacks.pgd import LInfinityBall, per_pixel
from vitdemo.attacks.threats import Ball, L2Ball
from vitdemo.data.images import LEVELS
from vitdemo.models.preprocess import Pixels

Budget = TypeVar("Budget", float, Tensor)


class Norm(Protocol):
    title: str
    ball: type[Ball]  # the threat model, given a radius
    unit: float  # what an epsilon of 1 is, on pixels in [0, 1]
    unit_name: str
    suffix: str  # after an epsilon in a sentence
    usual: float  # the largest of the default epsilons: no undefended model withstands it
    most: float

    def radius(self, epsilon: Budget) -> Budget:
        return epsilon * self.unit

    def text(self, epsilon: float) -> str:
        return f"{written(epsilon)}{self.suffix}"

    def to_8_bits(self, adversarial: Pixels, clean: Pixels, radius: float) -> Pixels:
        """On the 8-bit grid, which `clean` lies on, and still within `radius`."""

    def file_epsilons(self, robust: float, broken: float) -> Sequence[float]:
        """The budgets to try for an 8-bit file of an image that breaks between these epsilons."""


class LInfinity(Norm):
    """The largest change to any pixel. Epsilon counts the levels of an 8-bit file."""

    title = "L-infinity"
    ball = LInfinityBall
    unit = 1 / LEVELS
    unit_name = "in 255ths"
    suffix = "/255"
    usual = 16.0
    most = LEVELS

    def to_8_bits(self, adversarial: Pixels, clean: Pixels, radius: float) -> Pixels:
        whole_levels = math.floor(radius * LEVELS + 1e-4)
        within = LInfinityBall(whole_levels / LEVELS).project(adversarial, clean)
        return (within * LEVELS).round() / LEVELS

    def file_epsilons(self, robust: float, broken: float) -> Sequence[float]:
        return range(math.floor(robust) + 1, math.ceil(max(broken, self.usual)) + 1)


class L2(Norm):
    """The length of the perturbation, as a vector of all the pixels in [0, 1]."""

    title = "L2"
    ball = L2Ball
    unit = 1.0
    unit_name = "as an L2 distance"
    suffix = ""
    usual = 4.0
    most = 1000

    def to_8_bits(self, adversarial: Pixels, clean: Pixels, radius: float) -> Pixels:
        """Rounding may lengthen a perturbation, so this bisects for the longest that fits."""
        in_levels = (adversarial - clean) * LEVELS
        fits = clean.new_zeros(len(clean), 1, 1, 1)
        too_long = torch.full_like(fits, 64)
        for _ in range(18):
            scale = (fits + too_long) / 2
            within = per_pixel(L2Ball.size((scale * in_levels).round()) <= radius * LEVELS)
            fits = torch.where(within, scale, fits)
            too_long = torch.where(within, too_long, scale)
        levels = (clean * LEVELS).round() + (fits * in_levels).round()
        return levels.clamp(0, LEVELS) / LEVELS

    def file_epsilons(self, robust: float, broken: float) -> Sequence[float]:
        larger = (broken * 2 ** (count / 2) for count in range(1, 20))
        return [broken, *(epsilon for epsilon in larger if epsilon <= self.usual)]


LINF = LInfinity()
NORMS: dict[str, Norm] = {"linf": LINF, "l2": L2()}


def written(epsilon: float) -> str:
    """The one way in which an epsilon is shown: three significant digits, halves rounded up."""
    rounded = float(f"{epsilon * (1 + 1e-9):.3g}")
    return f"{rounded:g}"
