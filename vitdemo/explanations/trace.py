"""One forward pass through a ViT, with every block's attention and output kept."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel, Logits, TokenLayout, Tokens, shared_copy
from vitdemo.models.hooks import first_tensor
from vitdemo.models.preprocess import Pixels
from vitdemo.models.recorder import Attention, AttentionRecorder, Operands


@dataclass(frozen=True)
class Trace:
    layout: TokenLayout
    attention: list[Attention]  # one per block
    operands: list[Operands]  # from which each of those was worked out
    pooling: Attention | None  # the attention of the pooling head, where there is one
    tokens: list[Tokens]  # each block's output
    logits: Logits

    def readout(self, pooling: Attention | None = None) -> Float[Tensor, " tokens"]:
        """How much of each token the head takes: that depends on how the model pools."""
        layout, pooling = self.layout, self.pooling if pooling is None else pooling
        weights = self.logits.new_zeros(layout.tokens)
        if pooling is not None:  # some pooling heads leave the prefix tokens out
            weights[-pooling.shape[-1] :] = pooling[0].mean((0, 1))
        else:
            if "token" in layout.pooling:
                weights[: layout.read_tokens] = 1 / layout.read_tokens
            if "mean" in layout.pooling:
                weights[layout.prefix :] = 1 / layout.patches
            weights /= weights.sum()
        return weights

    def on_grid(self, values: Float[Tensor, "*any keys"]) -> Float[Tensor, "*any rows columns"]:
        """Per-token values, less the prefix tokens, laid out as the patches are."""
        return values[..., -self.layout.patches :].unflatten(-1, self.layout.grid).detach()


def require_layout(model: ImageModel) -> TokenLayout:
    if model.layout is None:
        raise InputError(f"{model.name} has no global attention.")
    return model.layout


def trace(model: ImageModel, pixels: Pixels, *, gradients: bool = False) -> Trace:
    layout = require_layout(model)
    hooked, tokens = shared_copy(model), []
    for block in hooked.blocks:
        block.register_forward_hook(lambda _, __, output: tokens.append(first_tensor(output)))
    with torch.set_grad_enabled(gradients), AttentionRecorder() as recorder:
        # The weights are frozen, so only an input that requires a gradient builds the graph.
        logits = hooked(pixels.detach().requires_grad_(gradients))
    maps = recorder.maps
    pooling = maps.pop() if maps and layout.pooling == "attention" else None
    if len(maps) != len(tokens) or any(m.shape[-2:] != (layout.tokens,) * 2 for m in maps):
        raise InputError(f"{model.name} did not give one map of global attention per block.")
    return Trace(layout, maps, recorder.operands[: len(maps)], pooling, tokens, logits)
