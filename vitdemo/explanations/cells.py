"""The grid that all of a model's maps share, so that methods can be compared."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels

GREY = 0.5  # what stands in for a part of the photo that was taken away


def grid_of(model: ImageModel) -> tuple[int, int]:
    """A ViT's own patches. Other models get about 14 cells a side, as ViT-B/16 has."""
    if model.layout:
        return model.layout.grid
    height, width = model.preprocess.size
    cell = max(4, min(height, width) // 14)
    return max(1, height // cell), max(1, width // cell)


def keep_cells(pixels: Pixels, kept: Float[Tensor, "batch rows columns"]) -> Pixels:
    """The photo where `kept` is 1, and grey where it is 0."""
    mask = F.interpolate(kept[:, None], pixels.shape[-2:], mode="nearest-exact")
    return torch.lerp(torch.full_like(pixels, GREY), pixels, mask)


def sum_cells(values: Float[Tensor, "1 3 h w"], grid: tuple[int, int]) -> Tensor:
    """Per-pixel values, added up within each cell."""
    per_cell = values[0, 0].numel() / (grid[0] * grid[1])
    return F.adaptive_avg_pool2d(values.detach().sum(1).cpu(), grid)[0] * per_cell
