"""Grad-CAM (Selvaraju et al. 2017): feature channels, each weighed by its mean gradient."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F

from vitdemo.explanations.cells import Saliency, grid_of
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels


def saliency(model: ImageModel, pixels: Pixels, target: int, *, seed: int) -> Iterator[Saliency]:
    with torch.enable_grad():
        features, logits = model.feature_map(pixels.detach().requires_grad_())
        (gradient,) = torch.autograd.grad(logits[0, target], features)
    features = features.detach()
    if model.layout:
        # With one image, this suits (batch, tokens, width) and (tokens, batch, width) alike.
        tokens, channel_weights = features.flatten(0, 1), gradient.mean((0, 1))
        per_token = (tokens @ channel_weights).relu().cpu()
        yield Saliency(per_token[model.layout.prefix :].view(model.layout.grid))
    else:
        cam = (features * gradient.mean((2, 3), keepdim=True)).sum(1, keepdim=True).relu().cpu()
        yield Saliency(F.interpolate(cam, grid_of(model), mode="bilinear")[0, 0])
