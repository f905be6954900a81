"""Projected gradient descent (Madry et al. 2018).

The attacker wants a loss to rise, and may change an image only a little. So it steps up the
gradient, and after each step pulls the image back to what the threat model allows.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import torch
from jaxtyping import Float
from torch import Tensor

from vitdemo.models.preprocess import Pixels

PerImage = Float[Tensor, " batch"]
Loss = Callable[[Pixels], PerImage]
Scale = float | Float[Tensor, "batch 1 1 1"]  # one for all the images, or one for each

TINY = 1e-30  # in place of a zero that would be divided by
MOMENTUM = 0.5  # for searches of about ten steps


def pgd(
    loss: Loss,
    clean: Pixels,
    threat: "Threat",
    step_sizes: Iterable[float],
    *,
    start: Pixels | None = None,
    momentum: float = 0.0,
) -> Iterator[Pixels]:
    """The adversarial images after each step. A step size is a share of the threat's radius.

    FGSM is one step of size 1.
    """
    adversarial = clean if start is None else threat.project(start, clean)
    velocity = torch.zeros_like(clean)
    for step_size in step_sizes:
        gradient = gradient_of(loss, adversarial)
        velocity = with_momentum(velocity, gradient, momentum)
        adversarial = threat.step(adversarial, velocity, step_size)
        adversarial = threat.project(adversarial, clean)
        yield adversarial


@dataclass(frozen=True)
class LInfinityBall:
    """Madry's threat model: every pixel may move by up to `radius`. `threats.py` has the others."""

    radius: Scale

    def step(self, pixels: Pixels, gradient: Pixels, step_size: Scale) -> Pixels:
        return pixels + step_size * self.radius * gradient.sign()

    def project(self, pixels: Pixels, clean: Pixels) -> Pixels:
        within_ball = pixels.clamp(clean - self.radius, clean + self.radius)
        return within_ball.clamp(0, 1)

    @staticmethod
    def size(perturbation: Pixels) -> PerImage:
        return perturbation.abs().amax((1, 2, 3))


class Threat(Protocol):
    """What the attacker may change."""

    def step(self, pixels: Pixels, gradient: Pixels, step_size: Scale) -> Pixels:
        """Moves the pixels in the direction that raises the loss fastest."""

    def project(self, pixels: Pixels, clean: Pixels) -> Pixels:
        """The nearest image that the attacker may make from the clean one."""

    def size(self, perturbation: Pixels) -> PerImage:
        """How large a perturbation is, by the measure that this threat model limits."""


def gradient_of(loss: Loss, pixels: Pixels) -> Pixels:
    with torch.enable_grad():
        pixels = pixels.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(loss(pixels).sum(), pixels)
    return gradient.nan_to_num()


def with_momentum(velocity: Pixels, gradient: Pixels, momentum: float) -> Pixels:
    """Earlier gradients fade slowly, which damps a zigzag (Dong et al. 2018).

    Each gradient is scaled to the same size, so that steep and flat ones count alike.
    """
    size = gradient.abs().mean((1, 2, 3), keepdim=True)
    return momentum * velocity + gradient / size.clamp(min=TINY)


def cosine_steps(count: int, first: float = 1.0) -> list[float]:
    """Long steps find a good region, and short ones settle into it."""
    return [first * (1 + math.cos(math.pi * number / count)) / 2 for number in range(count)]


def per_pixel(values: PerImage) -> Float[Tensor, "batch 1 1 1"]:
    return values.view(-1, 1, 1, 1)


def either(chosen: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Image by image, the first where `chosen`. Indexing by a mask would wait for a GPU."""
    return first.where(chosen.view(-1, *[1] * (first.ndim - 1)), second)
