"""The attack inside adversarial training: long steps from a random start (Wong et al. 2020)."""

import torch
from torch import Tensor, nn

from vitdemo.attacks.goals import Misclassify
from vitdemo.attacks.norms import LINF
from vitdemo.attacks.pgd import LInfinityBall, PerImage, pgd
from vitdemo.models.preprocess import Pixels
from vitdemo.progress import finish

SINGLE_STEP = 1.25  # radii


def attacked_for_training(
    module: nn.Module, clean: Pixels, classes: Tensor, *, epsilon: float, steps: int, seeds: Tensor
) -> Pixels:
    """Each image has its own seed, so that its random start does not depend on its batch."""
    radius = LINF.radius(epsilon)
    generators = (torch.Generator().manual_seed(seed) for seed in seeds.tolist())
    noise = torch.stack([torch.rand(clean.shape[1:], generator=each) for each in generators])
    start = clean + (2 * noise.to(clean.device) - 1) * radius
    step_sizes = [SINGLE_STEP / steps**0.5] * steps

    def loss(pixels: Pixels) -> PerImage:
        return Misclassify(classes).loss(module(pixels))

    return finish(pgd(loss, clean, LInfinityBall(radius), step_sizes, start=start))
