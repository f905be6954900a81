"""LeGrad (Bousselham et al. 2024): how each layer's own score depends on its attention.

A layer's score is the model's own pooling and head, applied to that layer's tokens. The paper
takes the mean token in place of CLS, which scores worse at deletion.
"""

from collections.abc import Iterator

import torch

from vitdemo.explanations.cells import Grid, Saliency, blurred
from vitdemo.explanations.trace import Trace, trace
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels
from vitdemo.models.recorder import AttentionRecorder


@torch.enable_grad()
def legrad(model: ImageModel, trace: Trace, target: int) -> Grid:
    layers = []
    for layer, tokens in enumerate(trace.tokens):
        with AttentionRecorder() as recorder:
            logits = model.read_out(tokens)
        # What raises every label alike is no evidence for one. With SigLIP that is much of it.
        compete = logits.shape[1] > 1 and not model.multi_label
        score = logits[0, target] - (logits[0].mean() if compete else 0)
        if trace.pooling is None:
            (gradient,) = trace.attention_gradients(score, slice(layer, layer + 1))
        else:  # a pooling head decides what is read, so its attention is the one that counts
            (gradient,) = torch.autograd.grad(score, recorder.maps[-1], retain_graph=True)
        layers.append(trace.on_grid(gradient[0].clamp(min=0).mean((0, 1))))
    merged = blurred(torch.stack(layers).mean(0))
    return (merged - merged.min()) / (merged.max() - merged.min()).clamp(min=1e-30)


def saliency(model: ImageModel, pixels: Pixels, target: int, *, seed: int) -> Iterator[Saliency]:
    yield Saliency(legrad(model, trace(model, pixels, gradients=True), target).cpu())
