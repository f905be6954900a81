"""Attention rollout (Abnar and Zuidema 2020).

One layer's attention says which tokens each token read, but those tokens were already mixtures.
Multiplying the layers together follows the mixing all the way back to the input patches.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor

from vitdemo.explanations.cells import Saliency
from vitdemo.explanations.trace import Trace, trace
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels

Fusion = Literal["mean", "max", "min"]
FUSIONS: dict[Fusion, Callable[..., Tensor]] = {
    "mean": torch.mean,
    "max": torch.amax,
    "min": torch.amin,
}


def mixing_of(
    attention: Float[Tensor, "heads tokens tokens"], *, fusion: Fusion, discard: float
) -> Float[Tensor, "tokens tokens"]:
    """Entry [i, j] is the share of token i, after one layer, that came from token j before it.

    `fusion` merges the heads, and `discard` is the share of each row's weakest links to cut.
    """
    tokens = attention.shape[-1]
    mixing = FUSIONS[fusion](attention, dim=0)
    weakest = mixing.topk(int(discard * tokens), largest=False).indices
    mixing = mixing.scatter(1, weakest, 0.0)
    # The residual connection carries each token past the attention.
    mixing = mixing + torch.eye(tokens, device=mixing.device)
    return mixing / mixing.sum(1, keepdim=True)  # each row is again a set of shares


def rollout(
    layers: Sequence[Float[Tensor, "heads tokens tokens"]],
    *,
    fusion: Fusion = "mean",
    discard: float = 0.0,
) -> Float[Tensor, "layers tokens tokens"]:
    """Entry [l, i, j] is the share of token i, after layer l, that came from input token j."""
    flow, flows = torch.eye(layers[0].shape[-1], device=layers[0].device), []
    for attention in layers:
        flow = mixing_of(attention, fusion=fusion, discard=discard) @ flow
        flows.append(flow)
    return torch.stack(flows)


def rollout_maps(trace: Trace) -> Float[Tensor, "layers rows columns"]:
    """For each depth, the share of what the head would read that came from each patch."""
    flows = rollout([layer[0] for layer in trace.active_attention()])
    return trace.on_grid(trace.readout() @ flows)


def saliency(model: ImageModel, pixels: Pixels, target: int, *, seed: int) -> Iterator[Saliency]:
    yield Saliency(rollout_maps(trace(model, pixels))[-1].cpu())
