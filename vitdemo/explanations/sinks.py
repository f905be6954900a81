"""Sink tokens: patches that draw attention whatever they show (Darcet et al. 2024).

Attention weights must add up to 1, even when a head has nothing to look for. So a ViT learns to put
the spare attention on a few plain patches, whose tokens then also hold facts about the whole image.
"""

from dataclasses import dataclass
from typing import Self

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from vitdemo.explanations.trace import Trace

LARGE_NORM = 3  # times the median patch's
MUCH_ATTENTION = 10  # times an even share of a layer's attention


def relative_norms(trace: Trace) -> Float[Tensor, "layers patches"]:
    norms = torch.cat(trace.tokens)[:, trace.layout.prefix :].detach().norm(dim=-1)
    return norms / norms.median(1, keepdim=True).values


def attention_received(trace: Trace) -> Float[Tensor, "layers tokens"]:
    """Each token's share of a layer's attention, over all heads and queries."""
    return torch.stack([layer[0].detach().mean((0, 1)) for layer in trace.attention])


def find_sinks(trace: Trace) -> Bool[Tensor, " patches"]:
    """The patches whose token is, in any layer, far larger or far more attended to than most."""
    received = attention_received(trace)[:, trace.layout.prefix :] * trace.layout.tokens
    is_sink = (relative_norms(trace) > LARGE_NORM) | (received > MUCH_ATTENTION)
    return is_sink.any(0)


@dataclass(frozen=True)
class Sinks:
    """A photo's sinks, and the layer in which they take most."""

    patches: tuple[int, ...]
    layer: int
    share: float  # of that layer's attention
    length: float  # the largest norm of their tokens in any layer, over the median patch's

    @classmethod
    def of(cls, trace: Trace) -> Self:
        found = find_sinks(trace)
        shares = attention_received(trace)[:, trace.layout.prefix :][:, found].sum(1)
        length = (relative_norms(trace) * found).max().item()
        patches = tuple(found.nonzero()[:, 0].tolist())
        return cls(patches, int(shares.argmax()), shares.max().item(), length)
