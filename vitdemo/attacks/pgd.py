"""Projected gradient descent (Madry et al. 2018), and its one-step ancestor FGSM.

The attacker lowers the *margin*: the true class's logit less the best other one. Below zero the
model is wrong. Unlike cross-entropy, the margin keeps its gradient however sure the model is.
"""

from collections.abc import Iterator

import torch
from jaxtyping import Float, Int
from torch import Tensor

from vitdemo.models.base import Logits
from vitdemo.models.hardware import Forward
from vitdemo.models.preprocess import Pixels

Classes = Int[Tensor, " batch"]
PerImage = Float[Tensor, " batch"]


def margin(logits: Logits, classes: Classes, *, soft: bool = False) -> PerImage:
    """The soft margin weighs every rival. Its gradient points the way cross-entropy's does."""
    rivals = logits.scatter(1, classes[:, None], -torch.inf)
    best = rivals.logsumexp(1) if soft else rivals.amax(1)
    return logits.gather(1, classes[:, None])[:, 0] - best


def margin_gradient(
    model: Forward, pixels: Pixels, classes: Classes, *, soft: bool = False
) -> tuple[Logits, Pixels]:
    """The logits, and the direction in which each image's margin grows."""
    with torch.enable_grad():
        pixels = pixels.detach().requires_grad_()
        logits = model(pixels)
        (gradient,) = torch.autograd.grad(margin(logits, classes, soft=soft).sum(), pixels)
    return logits.detach(), gradient.nan_to_num()


def project(attacked: Pixels, clean: Pixels, epsilon: float | Tensor) -> Pixels:
    """The nearest valid image in which no pixel is further than epsilon from the clean one."""
    return attacked.clamp(clean - epsilon / 255, clean + epsilon / 255).clamp(0, 1)


def pgd_steps(
    model: Forward,
    clean: Pixels,
    classes: Classes,
    *,
    epsilon: float,
    steps: int = 10,
    step_size: float = 0.25,
    targeted: bool = False,
    start: Pixels | None = None,
) -> Iterator[Pixels]:
    """The attacked images after each step. `step_size` is a share of epsilon.

    A targeted attack raises the margin of `classes` instead. FGSM is one step of size 1.
    """
    attacked = clean if start is None else project(start, clean, epsilon)
    stride = (1 if targeted else -1) * step_size * epsilon / 255
    for _ in range(steps):
        _, gradient = margin_gradient(model, attacked, classes, soft=True)
        attacked = project(attacked + stride * gradient.sign(), clean, epsilon)
        yield attacked
