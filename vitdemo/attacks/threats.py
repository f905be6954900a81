"""Threat models besides the L-infinity ball, which stands beside the loop in `pgd.py`."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool
from torch import Tensor

from vitdemo.attacks.pgd import TINY, LInfinityBall, PerImage, Scale, per_pixel
from vitdemo.models.preprocess import Pixels


@dataclass(frozen=True)
class L2Ball:
    """The perturbation, as one vector of all the pixels, may be up to `radius` long."""

    radius: Scale

    def step(self, pixels: Pixels, gradient: Pixels, step_size: Scale) -> Pixels:
        # A push beyond black or white would waste a part of the step.
        has_room = torch.where(gradient < 0, pixels > 0, pixels < 1)
        gradient = gradient * has_room
        # It is scaled twice, since the squares of a faint gradient underflow.
        gradient = gradient / per_pixel(LInfinityBall.size(gradient).clamp(min=TINY))
        direction = gradient / per_pixel(self.size(gradient).clamp(min=TINY))
        return pixels + step_size * self.radius * direction

    def project(self, pixels: Pixels, clean: Pixels) -> Pixels:
        perturbation = pixels.clamp(0, 1) - clean
        length = per_pixel(self.size(perturbation).clamp(min=TINY))
        shrink = (self.radius / length).clamp(max=1)
        return (clean + shrink * perturbation).clamp(0, 1)

    @staticmethod
    def size(perturbation: Pixels) -> PerImage:
        return torch.linalg.vector_norm(perturbation, dim=(1, 2, 3))


@dataclass(frozen=True)
class Patch:
    """The pixels inside the mask may take any value, and no other pixel may change."""

    mask: Bool[Tensor, "h w"]

    def step(self, pixels: Pixels, gradient: Pixels, step_size: Scale) -> Pixels:
        return pixels + step_size * gradient.sign()

    def project(self, pixels: Pixels, clean: Pixels) -> Pixels:
        return torch.where(self.mask, pixels.clamp(0, 1), clean)

    @staticmethod
    def size(perturbation: Pixels) -> PerImage:
        """The share of the image's pixels that have changed."""
        return perturbation.ne(0).any(1).float().mean((1, 2))


Ball = LInfinityBall | L2Ball
