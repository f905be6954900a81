"""The attack inside adversarial training: long steps from a random start (Wong et al. 2020)."""

import torch
from torch import Tensor, nn

from vitdemo.attacks.norms import LINF
from vitdemo.attacks.pgd import pgd
from vitdemo.models.preprocess import Pixels


def attacked_for_training(
    module: nn.Module, clean: Pixels, classes: Tensor, *, epsilon: float, steps: int, seeds: Tensor
) -> Pixels:
    """Each image has its own seed, so that its random start does not depend on its batch."""
    radius = LINF.radius(epsilon)
    generators = (torch.Generator().manual_seed(seed) for seed in seeds.tolist())
    noise = torch.stack([torch.rand(clean.shape[1:], generator=each) for each in generators])
    start = clean + (2 * noise.to(clean.device) - 1) * radius
    plain = {"step_size": 1.25 / steps**0.5, "decay": 1, "momentum": 0}
    *_, attacked = pgd(module, clean, classes, radius=radius, steps=steps, start=start, **plain)
    return attacked
