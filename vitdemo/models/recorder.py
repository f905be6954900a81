"""Attention, captured without changing the model.

Fused attention never builds the matrix of weights. These modes catch the call and do the same
maths in the open. A mode is local to its thread, and leaves no hook behind.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor
from torch.overrides import TorchFunctionMode

Attention = Float[Tensor, "batch heads queries keys"]
SOFTMAXES = (Tensor.softmax, torch.softmax, F.softmax, torch.special.softmax)
PRODUCTS = (Tensor.__matmul__, Tensor.matmul, torch.matmul, Tensor.bmm, torch.bmm, torch.einsum)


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

    def record(self, weights: Attention, operands: Operands | None) -> Attention:
        """Sees each matrix of weights, still in the autograd graph, and returns the one to use."""
        return weights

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
        weights = self.record(scores.softmax(-1), Operands(query, key, value, scale, bias))
        return F.dropout(weights, dropout_p) @ value


class AttentionRecorder(PlainAttention):
    """`with AttentionRecorder() as recorder:` fills `recorder.maps`, in the order of the calls.

    It knows three ways to attend: the fused kernel, `nn.MultiheadAttention`, and a softmax that is
    written out. A written-out map with fewer than four axes is taken to be of one image.
    """

    def __init__(self) -> None:
        super().__init__()
        self.maps: list[Attention] = []
        self.operands: list[Operands | None] = []  # None where they could not be told
        self._factors: tuple[Tensor, Tensor] | None = None  # of the last product
        self._awaiting_values: Callable[[Tensor], Operands | None] | None = None

    def record(self, weights: Attention, operands: Operands | None) -> Attention:
        self.maps.append(weights)
        self.operands.append(operands)
        self._awaiting_values = None
        return weights

    def replacement(self, func: Callable[..., Any]) -> Callable[..., Any]:
        if func is F.multi_head_attention_forward:
            return self._multi_head
        if func in SOFTMAXES:
            return partial(self._softmax, func)
        if func in PRODUCTS:
            return partial(self._product, func)
        return super().replacement(func)

    def _multi_head(self, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor | None]:
        """What `nn.MultiheadAttention` calls. Its inputs are (tokens, batch, width)."""
        bound = inspect.signature(F.multi_head_attention_forward).bind(*args, **kwargs)
        bound.apply_defaults()
        call = bound.arguments
        unusual = ("key_padding_mask", "bias_k", "q_proj_weight", "static_k")
        has_unusual = any(call[name] is not None for name in unusual)
        if has_unusual or call["add_zero_attn"] or call["query"].ndim != 3:
            return F.multi_head_attention_forward(*args, **kwargs)

        heads, mask = call["num_heads"], call["attn_mask"]
        inputs = (call["query"], call["key"], call["value"])
        weights = call["in_proj_weight"].chunk(3)
        biases = [None] * 3 if call["in_proj_bias"] is None else call["in_proj_bias"].chunk(3)
        query, key, value = (
            F.linear(*part).unflatten(-1, (heads, -1)).permute(1, 2, 0, 3)
            for part in zip(inputs, weights, biases, strict=True)
        )
        if mask is not None and mask.dtype == torch.bool:
            mask = ~mask  # here True hides a key, and in the fused kernel it keeps one
        if mask is not None and mask.ndim == 3:
            mask = mask.unflatten(0, (-1, heads))
        mixed = self.attend(query, key, value, mask).permute(2, 0, 1, 3).flatten(2)
        output = F.linear(mixed, call["out_proj_weight"], call["out_proj_bias"])
        if not call["need_weights"]:
            return output, None
        return output, self.maps[-1].mean(1) if call["average_attn_weights"] else self.maps[-1]

    def _softmax(self, softmax: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        weights = softmax(*args, **kwargs)
        axis = args[1] if len(args) > 1 else kwargs.get("dim")
        if not args or axis not in (-1, weights.ndim - 1) or not _could_be_attention(weights):
            return weights
        factors = self._factors
        recorded = self.record(_with_four_axes(weights), None)
        if factors:
            self._awaiting_values = partial(_operands_behind, args[0], *factors)
        return recorded.view_as(weights)

    def _product(self, product: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        """The product before a softmax is of queries and keys, and the next has the values."""
        result = product(*args, **kwargs)
        factors = [each for each in args if isinstance(each, Tensor) and 2 <= each.ndim <= 4]
        self._factors = None
        if len(factors) == 2:
            left, right = factors
            if self._awaiting_values:
                self.operands[-1] = self._awaiting_values(right)
            self._factors = left, right if product is torch.einsum else right.mT
        self._awaiting_values = None
        return result


def _could_be_attention(weights: Tensor) -> bool:
    """It is square, or else it has an axis for heads, as a pooling head's map has."""
    is_square = weights.ndim in (2, 3) and weights.shape[-2] == weights.shape[-1] > 1
    return is_square or weights.ndim == 4


def _with_four_axes(tensor: Tensor) -> Tensor:
    return tensor[(None,) * (4 - tensor.ndim)]


@torch.no_grad()
def _operands_behind(scores: Tensor, query: Tensor, key: Tensor, value: Tensor) -> Operands | None:
    """None unless the scores are the scaled product of these queries and keys."""
    scores, query, key, value = map(_with_four_axes, (scores, query, key, value))
    batch, heads, queries, keys = scores.shape
    fits = query.shape[:3] == (batch, heads, queries) and query.shape[3] == key.shape[3]
    if not (fits and key.shape[:3] == value.shape[:3] == (batch, heads, keys)):
        return None
    products = query @ key.mT
    scale = (scores.norm() / products.norm()).item()
    if not torch.allclose(scale * products, scores, rtol=1e-3, atol=1e-4):
        return None
    return Operands(query, key, value, scale, None)
