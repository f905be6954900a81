"""Occlusion (Zeiler and Fergus 2014): how far the logit falls when one cell is grey."""

from collections.abc import Iterator

import torch
from captum.attr import FeatureAblation
from torch import Tensor

from vitdemo.explanations.cells import CHUNK, Saliency, grid_of, keep_cells
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels


def saliency(model: ImageModel, pixels: Pixels, target: int, *, seed: int) -> Iterator[Saliency]:
    """A row at a time."""
    rows, columns = grid_of(model)
    values = torch.zeros(rows, columns)

    def without(kept_in_row: Tensor, row: int) -> Tensor:
        kept = pixels.new_ones(len(kept_in_row), rows, columns)
        kept[:, row] = kept_in_row
        return model(keep_cells(pixels, kept))  # float32: one cell's effect is small

    for row in range(rows):
        falls = FeatureAblation(without).attribute(
            pixels.new_ones(1, columns),
            target=target,
            additional_forward_args=row,
            perturbations_per_eval=2 * CHUNK,
        )
        values[row] = falls[0].cpu()
        yield Saliency(values.clone(), (row + 1) / rows)
