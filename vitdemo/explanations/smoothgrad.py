"""SmoothGrad (Smilkov et al. 2017): the gradient's size, averaged over noisy copies of a photo."""

from collections.abc import Iterator

import torch
from captum.attr import Saliency as Gradient

from vitdemo.explanations.catalog import NOISY_COPIES
from vitdemo.explanations.cells import CHUNK, Saliency, grid_of, sum_cells
from vitdemo.models.base import ImageModel
from vitdemo.models.hardware import fast_forward
from vitdemo.models.preprocess import Pixels

NOISE = 0.1


def saliency(model: ImageModel, pixels: Pixels, target: int, *, seed: int) -> Iterator[Saliency]:
    # NoiseTunnel would draw from the global generator, which other threads share.
    method, generator = Gradient(fast_forward(model)), torch.Generator().manual_seed(seed)
    total = torch.zeros_like(pixels)
    for copies in range(CHUNK, NOISY_COPIES + 1, CHUNK):
        noise = NOISE * torch.randn(CHUNK, *pixels.shape[1:], generator=generator)
        noisy = (pixels + noise.to(pixels.device)).requires_grad_()
        total += method.attribute(noisy, target).sum(0)
        yield Saliency(sum_cells(total / copies, grid_of(model)), copies / NOISY_COPIES)
