"""One forward pass through a ViT, with every block's attention and output kept."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel, Logits, TokenLayout, Tokens, shared_copy
from vitdemo.models.hooks import first_input, first_tensor
from vitdemo.models.preprocess import Pixels
from vitdemo.models.recorder import Attention, AttentionRecorder, Operands

Head = tuple[int, int]  # its layer, and its number in that layer


@dataclass(frozen=True)
class Trace:
    layout: TokenLayout
    attention: list[Attention]  # one per block
    operands: list[Operands | None]  # what each was computed from, where that is known
    pooling: Attention | None  # the attention of the pooling head, where there is one
    tokens: list[Tokens]  # each block's output
    logits: Logits
    heads_off: frozenset[Head]  # they still have attention, but their output is zero
    recorded: list[list[Attention]]  # `attention` as the autograd graph holds it, in parts

    def active_attention(self) -> list[Attention]:
        """The weights that really mixed the tokens: zero in the heads that are off."""
        return [_without_heads(each, self.heads_off, at) for at, each in enumerate(self.attention)]

    def attention_gradients(self, score: Tensor, layers: slice = slice(None)) -> list[Attention]:
        """Of a score that was computed from a trace with `gradients`, for each of these layers."""
        chosen = self.recorded[layers]
        parts = [part for maps in chosen for part in maps]
        gradients = iter(torch.autograd.grad(score, parts, retain_graph=True))
        return [_joined([next(gradients) for _ in maps]) for maps in chosen]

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


class _LayerRecorder(AttentionRecorder):
    """Sorts the maps into layers, as some ViTs attend a head at a time, and switches heads off."""

    def __init__(self, heads_off: Set[Head]) -> None:
        super().__init__()
        self.heads_off = heads_off
        self.ends = [0]  # how many maps had been made at the end of each layer

    def end_layer(self) -> None:
        self.ends.append(len(self.maps))

    def record(self, weights: Attention, operands: Operands | None) -> Attention:
        layer = len(self.ends) - 1
        first_head = sum(each.shape[1] for each in self.maps[self.ends[-1] :])
        super().record(weights, operands)
        return _without_heads(weights, self.heads_off, layer, first_head)


def _without_heads(
    weights: Attention, heads_off: Set[Head], layer: int, first_head: int = 0
) -> Attention:
    """A head whose weights are zero mixes no values, so its output is zero."""
    heads = range(first_head, first_head + weights.shape[1])
    is_on = [(layer, head) not in heads_off for head in heads]
    return weights if all(is_on) else weights * weights.new_tensor(is_on)[:, None, None]


def _joined(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(list(parts), dim=1)


def _joined_operands(parts: Sequence[Operands | None]) -> Operands | None:
    known = [each for each in parts if each is not None]
    if len(known) < len(parts):
        return None
    return replace(
        known[0],
        query=_joined([each.query for each in known]),
        key=_joined([each.key for each in known]),
        value=_joined([each.value for each in known]),
    )


@torch.inference_mode(False)
def trace(
    model: ImageModel, pixels: Pixels, *, gradients: bool = False, heads_off: Iterable[Head] = ()
) -> Trace:
    layout, off = require_layout(model), frozenset(heads_off)
    hooked, recorder = shared_copy(model), _LayerRecorder(off)
    tokens: list[Tokens] = []

    def after_block(_block: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
        after = model.tokens_after(first_input(args, kwargs), first_tensor(output))
        tokens.append(after.clone())  # the next block may add to them in place
        recorder.end_layer()

    for block in hooked.blocks:
        block.register_forward_hook(after_block, with_kwargs=True)
    # The weights are frozen, so only an input that requires a gradient builds the graph.
    if not (gradients and pixels.requires_grad):
        pixels = pixels.detach().clone().requires_grad_(gradients)
    with torch.set_grad_enabled(gradients), recorder:
        logits = hooked(pixels)

    spans = [slice(start, end) for start, end in pairwise(recorder.ends)]
    recorded = [recorder.maps[span] for span in spans]
    for maps in recorded:
        if not maps or any(each.shape[-2:] != (layout.tokens,) * 2 for each in maps):
            raise InputError(f"{model.name} did not give one map of global attention per block.")
    attention = [_joined(maps) for maps in recorded]
    _check_heads(model, off, attention)
    is_pooled = layout.pooling == "attention" and len(recorder.maps) > recorder.ends[-1]
    return Trace(
        layout=layout,
        attention=attention,
        operands=[_joined_operands(recorder.operands[span]) for span in spans],
        pooling=recorder.maps[-1] if is_pooled else None,
        tokens=tokens,
        logits=logits,
        heads_off=off,
        recorded=recorded,
    )


def _check_heads(model: ImageModel, heads_off: Set[Head], attention: list[Attention]) -> None:
    for layer, head in sorted(heads_off):
        if layer not in range(len(attention)) or head not in range(attention[layer].shape[1]):
            raise InputError(
                f"{model.name} has no head ({layer}, {head}). Its layers are 0 to "
                f"{len(attention) - 1}, and its heads 0 to {attention[0].shape[1] - 1}."
            )
