"""Class-specific maps made from attention and its gradient."""

import torch
import torch.nn.functional as F

from vitdemo.explanations.trace import Grid, Trace
from vitdemo.models.base import ImageModel
from vitdemo.models.recorder import AttentionRecorder


def gradient_rollout(trace: Trace, target: int) -> Grid:
    """Rollout of the attention that raises the class's logit (Chefer et al. 2021, generic form)."""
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


@torch.enable_grad()
def legrad(model: ImageModel, trace: Trace, target: int) -> Grid:
    """The mean over layers of how each layer's own score depends on its attention.

    Bousselham et al. 2024. A layer's score is the model's own pooling and head, applied to that
    layer's tokens. The paper takes the mean token in place of CLS, which scored worse at deletion.
    """
    layers = []
    for attention, tokens in zip(trace.attention, trace.tokens, strict=True):
        with AttentionRecorder() as recorder:
            logits = model.read_out(tokens)
        if recorder.maps:  # a pooling head decides what is read, so its attention is the one
            attention = recorder.maps[0]
        # What raises every label alike is no evidence for one. With SigLIP that is much of it.
        score = logits[0, target] - (logits[0].mean() if logits.shape[1] > 1 else 0)
        (gradient,) = torch.autograd.grad(score, attention, retain_graph=True)
        layers.append(trace.on_grid(gradient[0].clamp(min=0).mean((0, 1))))
    merged = _smoothed(torch.stack(layers).mean(0))
    return (merged - merged.min()) / (merged.max() - merged.min()).clamp(min=1e-30)


def _smoothed(values: Grid) -> Grid:
    """A 1-2-1 blur. Neighbouring patches hold much the same evidence, and single ones are noisy."""
    padded = F.pad(values[None], (1, 1, 1, 1), mode="replicate")
    return F.avg_pool2d(F.avg_pool2d(padded, 2, stride=1), 2, stride=1)[0]
