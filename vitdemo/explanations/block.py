"""What one block does to one token."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from vitdemo.models.base import ImageModel, shared_copy
from vitdemo.models.hooks import first_tensor, input_and_logits
from vitdemo.models.preprocess import Pixels

Vector = Float[Tensor, " width"]


@dataclass(frozen=True)
class BlockSum:
    """before + from_attention + from_mlp = after."""

    before: Vector
    from_attention: Vector
    from_mlp: Vector
    after: Vector


@torch.no_grad()
def block_sum(model: ImageModel, pixels: Pixels, layer: int, token: int) -> BlockSum | None:
    """None for a block that is no such sum, as one that normalises after each part is not.

    Libraries name a block's parts differently, so the two are found by adding up to its output.
    """
    hooked = shared_copy(model)
    outputs: list[Tensor] = []
    assert model.layout

    def keep(_layer: nn.Module, _inputs: Any, output: Any) -> None:
        tensor = first_tensor(output)
        if isinstance(tensor, Tensor) and tensor.shape[:-1] in ((1, tokens), (tokens, 1)):
            outputs.append(tensor.flatten(0, 1)[token].clone())

    tokens, block = model.layout.tokens, hooked.blocks[layer]
    for part in block.modules():
        part.register_forward_hook(keep)
    before = input_and_logits(hooked, block, pixels)[0].flatten(0, 1)[token]
    *parts, after = outputs
    for first, second in combinations([part for part in parts if part.shape == after.shape], 2):
        if (before + first + second - after).norm() <= 1e-5 * after.norm():
            return BlockSum(before, first, second, after)
    return None
