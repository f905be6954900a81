"""Attention, captured without changing the model.

Fused attention never builds the matrix of weights. These modes catch the call and do the same
maths in the open. A mode is local to its thread, and leaves no hook behind.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor
from torch.overrides import TorchFunctionMode

Attention = Float[Tensor, "batch heads queries keys"]


@dataclass(frozen=True)
class Operands:
    """The weights are softmax(scale * query keyᵀ + bias), and they mix the values."""

    query: Float[Tensor, "batch heads queries width"]
    key: Float[Tensor, "batch heads keys width"]
    value: Float[Tensor, "batch heads keys width"]
    scale: float
    bias: Tensor | None


class PlainAttention(TorchFunctionMode):
    """Runs `scaled_dot_product_attention` as two products and a softmax."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return self.replacement(func)(*args, **(kwargs or {}))

    def replacement(self, func: Callable[..., Any]) -> Callable[..., Any]:
        return self.attend if func is F.scaled_dot_product_attention else func

    def record(self, weights: Attention, operands: Operands) -> None:
        """Called with each matrix of weights, which is still part of the autograd graph."""

    def attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        scale: float | None = None,
        enable_gqa: bool = False,
    ) -> Tensor:
        if enable_gqa:
            groups = query.shape[-3] // key.shape[-3]
            key, value = key.repeat_interleave(groups, -3), value.repeat_interleave(groups, -3)
        scale = query.shape[-1] ** -0.5 if scale is None else scale
        scores, bias = (query * scale) @ key.mT, None
        if is_causal:
            attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool, device=key.device).tril()
        if attn_mask is not None and attn_mask.dtype == torch.bool:
            scores = scores.masked_fill(~attn_mask, -torch.inf)
        elif attn_mask is not None:
            scores, bias = scores + attn_mask, attn_mask
        weights = scores.softmax(-1)
        self.record(weights, Operands(query, key, value, scale, bias))
        return F.dropout(weights, dropout_p) @ value


class AttentionRecorder(PlainAttention):
    """`with AttentionRecorder() as recorder:` fills `recorder.maps`, in the order of the calls."""

    def __init__(self) -> None:
        super().__init__()
        self.maps: list[Attention] = []
        self.operands: list[Operands] = []

    def record(self, weights: Attention, operands: Operands) -> None:
        self.maps.append(weights)
        self.operands.append(operands)

    def replacement(self, func: Callable[..., Any]) -> Callable[..., Any]:
        if func is F.multi_head_attention_forward:
            return self._multi_head
        return super().replacement(func)

    def _multi_head(self, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor | None]:
        """`nn.MultiheadAttention` as SigLIP's pooling head uses it: packed weights and no mask."""
        call = inspect.signature(F.multi_head_attention_forward).bind(*args, **kwargs).arguments
        extras = ("attn_mask", "key_padding_mask", "bias_k", "q_proj_weight")
        if call["in_proj_bias"] is None or any(call.get(name) is not None for name in extras):
            return F.multi_head_attention_forward(*args, **kwargs)
        inputs = (call["query"], call["key"], call["value"])  # each (tokens, batch, width)
        weights, biases = call["in_proj_weight"].chunk(3), call["in_proj_bias"].chunk(3)
        query, key, value = (
            F.linear(*part).unflatten(-1, (call["num_heads"], -1)).permute(1, 2, 0, 3)
            for part in zip(inputs, weights, biases, strict=True)
        )
        mixed = self.attend(query, key, value).permute(2, 0, 1, 3).flatten(2)
        return F.linear(mixed, call["out_proj_weight"], call["out_proj_bias"]), None
