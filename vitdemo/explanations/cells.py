"""The grid that all of a model's maps share, so that methods can be compared."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels

Grid = Float[Tensor, "rows columns"]

CHUNK = 4  # images per backward pass, which bounds the memory
GREY = 0.5  # what stands in for a part of the photo that was taken away


@dataclass(frozen=True)
class Saliency:
    values: Grid
    done: float = 1.0  # the share of the work behind these values
    completeness_error: float | None = None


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


def sum_cells(values: Pixels, grid: tuple[int, int]) -> Tensor:
    """Per-pixel values, added up within each cell."""
    per_cell = values[0, 0].numel() / (grid[0] * grid[1])
    return F.adaptive_avg_pool2d(values.detach().sum(1).cpu(), grid)[0] * per_cell


def blurred(values: Float[Tensor, "*any rows columns"]) -> Float[Tensor, "*any rows columns"]:
    """A 1-2-1 blur. Neighbouring patches hold much the same evidence, and single ones are noisy."""
    padded = F.pad(values.reshape(-1, *values.shape[-2:]), (1, 1, 1, 1), mode="replicate")
    return F.avg_pool2d(F.avg_pool2d(padded, 2, stride=1), 2, stride=1).view_as(values)
