"""How the size of a change to an image is measured."""

from typing import Protocol, TypeVar

from jaxtyping import Float
from torch import Tensor

from vitdemo.data.images import LEVELS
from vitdemo.models.preprocess import Pixels

PerImage = Float[Tensor, " batch"]
Budget = TypeVar("Budget", float, Tensor)


class Norm(Protocol):
    unit: float  # what an epsilon of 1 is, on pixels in [0, 1]

    def radius(self, epsilon: Budget) -> Budget:
        return epsilon * self.unit

    def size(self, change: Pixels) -> PerImage: ...

    def steepest(self, gradient: Pixels) -> Pixels:
        """The change of size 1 that goes furthest along the gradient."""

    def project(self, attacked: Pixels, clean: Pixels, radius: float | Tensor) -> Pixels:
        """The nearest valid image within `radius` of the clean one."""

    def slope(self, gradient: Pixels) -> PerImage:
        """What a change of size 1 can do to a linear function with this gradient."""
        return (gradient * self.steepest(gradient)).sum((1, 2, 3))


class LInfinity(Norm):
    """The largest change to any pixel. Epsilon counts the levels of an 8-bit file."""

    unit = 1 / LEVELS

    def size(self, change: Pixels) -> PerImage:
        return change.abs().amax((1, 2, 3))

    def steepest(self, gradient: Pixels) -> Pixels:
        return gradient.sign()

    def project(self, attacked: Pixels, clean: Pixels, radius: float | Tensor) -> Pixels:
        return attacked.clamp(clean - radius, clean + radius).clamp(0, 1)


LINF = LInfinity()
NORMS: dict[str, Norm] = {"linf": LINF}


def per_pixel(values: PerImage) -> Float[Tensor, "batch 1 1 1"]:
    return values.view(-1, 1, 1, 1)
