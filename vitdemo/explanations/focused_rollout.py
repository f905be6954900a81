"""Rollout that lands on the object: through the last layers, along strong links, past the sinks.

The early layers mix every patch with every other, so that plain rollout comes out nearly flat.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from vitdemo.explanations.cells import Grid, Saliency
from vitdemo.explanations.rollout import Fusion, mixing_of
from vitdemo.explanations.sinks import find_sinks
from vitdemo.explanations.trace import Trace, trace
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels

DEPTH_SHARE = 1 / 3
DISCARD = 0.9


def first_layer(depth: int) -> int:
    return depth - max(1, round(DEPTH_SHARE * depth))


def ranged_rollouts(
    trace: Trace,
    *,
    fusion: Fusion = "mean",
    discard: float = 0.0,
    without: Bool[Tensor, " patches"] | None = None,
) -> list[Float[Tensor, "lasts rows columns"]]:
    """Entry [first][n] is the rollout through the layers from `first` to `first + n`.

    No token attends to the patches `without`. Only the readout's row of each product is worked out,
    from the last layer down, so a range costs no product of two matrices.
    """
    kept = 1 if without is None else F.pad(~without, (trace.layout.prefix, 0), value=True)
    readout = trace.readout() * kept
    rows, maps = readout.new_zeros(0, len(readout)), []
    for attention in reversed(trace.active_attention()):
        mixing = mixing_of(attention[0] * kept, fusion=fusion, discard=discard)
        rows = torch.cat([readout[None], rows]) @ mixing
        maps.append(trace.on_grid(rows))
    return maps[::-1]


def focused_rollout(trace: Trace) -> Grid:
    maps = ranged_rollouts(trace, discard=DISCARD, without=find_sinks(trace))
    return maps[first_layer(len(maps))][-1]


def saliency(model: ImageModel, pixels: Pixels, target: int, *, seed: int) -> Iterator[Saliency]:
    yield Saliency(focused_rollout(trace(model, pixels)).cpu())
