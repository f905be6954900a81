"""Sink tokens: patches that draw attention whatever they show (Darcet et al. 2024).

A softmax has to put its weight somewhere. So a ViT learns to take a few patches that say little,
and to use them as a place for attention that is not needed, and for facts about the whole image.
"""

from dataclasses import dataclass
from typing import Self

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from vitdemo.explanations.trace import Trace

LONG = 3  # times the median patch's length
POPULAR = 10  # times an even share of a layer's attention


def relative_lengths(trace: Trace) -> Float[Tensor, "layers patches"]:
    lengths = torch.cat(trace.tokens)[:, trace.layout.prefix :].detach().norm(dim=-1)
    return lengths / lengths.median(1, keepdim=True).values


def attention_received(trace: Trace) -> Float[Tensor, "layers tokens"]:
    """Each token's share of a layer's attention, over all heads and queries."""
    return torch.stack([layer[0].detach().mean((0, 1)) for layer in trace.attention])


def find_sinks(trace: Trace) -> Bool[Tensor, " patches"]:
    """The patches whose token is, in any layer, far longer or far more attended to than most."""
    received = attention_received(trace)[:, trace.layout.prefix :] * trace.layout.tokens
    return ((relative_lengths(trace) > LONG) | (received > POPULAR)).any(0)


@dataclass(frozen=True)
class Sinks:
    """A photo's sinks, and the layer in which they take most."""

    patches: tuple[int, ...]
    layer: int
    share: float  # of that layer's attention
    length: float  # of the longest one's token in any layer, in median patches

    @classmethod
    def of(cls, trace: Trace) -> Self:
        found = find_sinks(trace)
        shares = attention_received(trace)[:, trace.layout.prefix :][:, found].sum(1)
        length = (relative_lengths(trace) * found).max().item()
        patches = tuple(found.nonzero()[:, 0].tolist())
        return cls(patches, int(shares.argmax()), shares.max().item(), length)
