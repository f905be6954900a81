"""Rollout of the attention that raises a class's logit (Chefer et al. 2021, generic form)."""

from collections.abc import Iterator

import torch

from vitdemo.explanations.cells import Grid, Saliency
from vitdemo.explanations.trace import Trace, trace
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels
from vitdemo.models.recorder import Attention


def _helpful(attention: Attention, gradient: Attention) -> Attention:
    return (attention.detach() * gradient).clamp(min=0)


@torch.enable_grad()
def gradient_rollout(trace: Trace, target: int) -> Grid:
    logit = trace.logits[0, target]
    helpful = list(map(_helpful, trace.attention, trace.attention_gradients(logit)))
    readout = trace.readout()
    if trace.pooling is not None:
        (gradient,) = torch.autograd.grad(logit, trace.pooling, retain_graph=True)
        readout = trace.readout(_helpful(trace.pooling, gradient))
    # The paper's R ← R + Ā R, multiplied out from the readout's end, so that it stays a vector.
    relevance = readout
    for layer in reversed(helpful):
        relevance = relevance + relevance @ layer[0].mean(0)
    return trace.on_grid(relevance)


def saliency(model: ImageModel, pixels: Pixels, target: int, *, seed: int) -> Iterator[Saliency]:
    yield Saliency(gradient_rollout(trace(model, pixels, gradients=True), target).cpu())
