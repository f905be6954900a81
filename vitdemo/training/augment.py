"""Augmentation as a function of random draws, so that an image's fate is not its batch's."""

from typing import Literal

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from vitdemo.models.preprocess import Pixels

Augmentation = Literal["none", "photo", "quarter-turns", "overhead"]
DRAWS = 10


def augment(pixels: Pixels, draws: Float[Tensor, "batch 10"], kind: Augmentation) -> Pixels:
    """`photo` mirrors, shifts and varies the light. The others are for things with no upright.

    They vary the light's colour too. `overhead` turns by any angle and zooms, which blurs a
    little. `quarter-turns` keeps texture.
    """
    if kind == "none":
        return pixels
    signed, tint = (2 * draws.to(pixels.device) - 1).split((7, 3), dim=1)
    mirror, right, down, turn, zoom, brightness, contrast = signed.T
    overhead = kind == "overhead"
    turns = {"photo": 0 * turn, "quarter-turns": (2 * turn).round() / 2, "overhead": turn}
    angle, scale = torch.pi * turns[kind], 1 + overhead * (0.15 * zoom - 0.1)
    cos, sin, flip = scale * angle.cos(), scale * angle.sin(), torch.where(mirror < 0, -1, 1)
    affine = torch.stack([flip * cos, -sin, 0.2 * right, flip * sin, cos, 0.2 * down], dim=1)
    with torch.autocast(pixels.device.type, enabled=False):
        grid = F.affine_grid(affine.view(-1, 2, 3), list(pixels.shape), align_corners=False)
        # A shift by whole pixels keeps small images sharp.
        mode = "bilinear" if overhead else "nearest"
        moved = F.grid_sample(pixels, grid, mode, padding_mode="reflection", align_corners=False)
    mean = moved.mean((1, 2, 3), keepdim=True)
    gain, spread = 1 + 0.15 * brightness.view(-1, 1, 1, 1), 1 + 0.15 * contrast.view(-1, 1, 1, 1)
    if kind != "photo":
        gain = gain * (1 + 0.06 * tint.view(-1, 3, 1, 1))
    return (gain * (mean + spread * (moved - mean))).clamp(0, 1)
