"""Fooling a classifier with one patch, after Patch-Fool (Fu et al. 2022).

One patch of 196 moves a ViT's answer only as far as the other tokens attend to it. So the loss has
a second term, which draws that attention (see also Lovisotto et al. 2022).
"""

from collections.abc import Iterator
from dataclasses import replace

import torch
from jaxtyping import Bool
from torch import Tensor

from vitdemo.attacks.fooling.steps import harmonic_steps, pgd_in_8_bits
from vitdemo.attacks.fooling.subject import Attempt, Subject, until_one_holds
from vitdemo.attacks.pgd import TINY, PerImage
from vitdemo.attacks.threats import Patch
from vitdemo.explanations.cells import grid_of
from vitdemo.explanations.last_attention import last_attention
from vitdemo.explanations.trace import Trace, trace
from vitdemo.models.base import ImageModel
from vitdemo.models.precision import full_precision
from vitdemo.models.preprocess import Pixels

Cell = tuple[int, int]  # its row and column, counted from 0

ROUNDS = 5  # each begins with long steps again, which leave a local optimum
ROUND_STEPS = 80
STEPS = ROUNDS * ROUND_STEPS
PATIENCE = 30
FIRST_STEP = 0.35  # of the range from black to white
HALVED_AT = 40
MOMENTUM = 0.9
ATTENTION_WEIGHT = 1.0


def attack_in_patch(subject: Subject, cell: Cell) -> Iterator[Attempt]:
    """Every attempt, until one holds. Nothing outside the cell changes."""
    model = subject.model

    def measure(pixels: Pixels) -> tuple[PerImage, Attempt]:
        # A second crop would move the patch off the grid, or out of the picture.
        if model.layout is None or model.random:
            return subject.measure(pixels, also_cropped=False)
        with full_precision(model.device):
            traced = trace(model, pixels, gradients=True)
        loss, attempt = subject.measure(pixels, logits=traced.logits, also_cropped=False)
        attempt = replace(attempt, attention=last_attention(traced).cpu())
        return loss + ATTENTION_WEIGHT * attention_to(traced, cell), attempt

    threat = Patch(mask_of(model, cell))
    step_sizes = ROUNDS * harmonic_steps(ROUND_STEPS, FIRST_STEP, HALVED_AT)
    step_sizes.append(0)  # so that the last step's image is judged too
    attempts = pgd_in_8_bits(measure, subject.clean, threat, step_sizes, momentum=MOMENTUM)
    return until_one_holds(attempts, PATIENCE)


def attention_to(traced: Trace, cell: Cell) -> Tensor:
    """The mean log-attention to the cell, from the tokens that the head reads, in the last third.

    The logarithm keeps a gradient in the heads that still ignore the cell.
    """
    row, column = cell
    layout = traced.layout
    from_end = row * layout.grid[1] + column - layout.patches
    layers = traced.attention[2 * len(traced.attention) // 3 :]
    readout = traced.readout().detach()
    shares = [layer[0, :, :, from_end] @ readout for layer in layers]
    if traced.pooling is not None:
        shares.append(traced.pooling[0, :, :, from_end].mean(1))
    return torch.cat(shares).clamp(min=TINY).log().mean()


def box_of(model: ImageModel, cell: Cell) -> tuple[slice, slice]:
    """The cell's rows and columns of pixels."""
    row, column = cell
    (height, width), (rows, columns) = model.preprocess.size, grid_of(model)
    down, across = height // rows, width // columns
    return slice(row * down, (row + 1) * down), slice(column * across, (column + 1) * across)


def mask_of(model: ImageModel, cell: Cell) -> Bool[Tensor, "h w"]:
    mask = torch.zeros(model.preprocess.size, dtype=torch.bool, device=model.device)
    mask[box_of(model, cell)] = True
    return mask
