"""Integrated Gradients (Sundararajan et al. 2017), from a grey image.

The attributions should add up to the logit's rise along the path. The completeness error is the
share of that rise by which they miss it.
"""

from collections.abc import Iterator

import torch
from captum.attr import IntegratedGradients

from vitdemo.explanations.catalog import PATH_STEPS
from vitdemo.explanations.cells import CHUNK, GREY, Saliency, grid_of, sum_cells
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels


def saliency(
    model: ImageModel,
    pixels: Pixels,
    target: int,
    *,
    seed: int,
    steps: int = PATH_STEPS,
    chunk: int = CHUNK,
) -> Iterator[Saliency]:
    """One stretch of the path at a time."""
    method, grey = IntegratedGradients(model), torch.full_like(pixels, GREY)
    with torch.no_grad():
        rise = (model(pixels) - model(grey))[0, target].item()
    total = torch.zeros_like(pixels)
    for first in range(0, steps, chunk):
        last = min(first + chunk, steps)
        start, end = (torch.lerp(grey, pixels, step / steps) for step in (first, last))
        # Captum's Riemann rules refuse a single step, for which Gauss's rule is the midpoint too.
        rule = "riemann_middle" if last - first > 1 else "gausslegendre"
        total += method.attribute(end, start, target, n_steps=last - first, method=rule).detach()
        error = abs(total.sum().item() - rise) / max(abs(rise), 1e-6) if last == steps else None
        yield Saliency(sum_cells(total, grid_of(model)), last / steps, error)
