"""Rollout of the attention that raises a class's logit (Chefer et al. 2021, generic form)."""

from collections.abc import Iterator

import torch

from vitdemo.explanations.cells import Grid, Saliency
from vitdemo.explanations.trace import Trace, trace
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels


def gradient_rollout(trace: Trace, target: int) -> Grid:
    maps = trace.attention + ([] if trace.pooling is None else [trace.pooling])
    with torch.enable_grad():
        gradients = torch.autograd.grad(trace.logits[0, target], maps, retain_graph=True)
    helpful = [(g * a.detach()).clamp(min=0) for g, a in zip(gradients, maps, strict=True)]
    readout = trace.readout(None if trace.pooling is None else helpful.pop())
    # The paper's R ← R + Ā R, multiplied out from the readout's end, so that it stays a vector.
    relevance = readout
    for layer in reversed(helpful):
        relevance = relevance + relevance @ layer[0].mean(0)
    return trace.on_grid(relevance)


def saliency(model: ImageModel, pixels: Pixels, target: int, *, seed: int) -> Iterator[Saliency]:
    yield Saliency(gradient_rollout(trace(model, pixels, gradients=True), target).cpu())
