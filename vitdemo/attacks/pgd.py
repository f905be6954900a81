"""Projected gradient descent (Madry et al. 2018), with momentum (Dong et al. 2018).

The attacker may move an image by at most `radius`, and wants the model to be wrong. So it steps
downhill on the model's lead for the true class, and after each step pulls the image back within
the radius. `search.py` takes these same steps, and also moves the radius, to draw a whole curve.
"""

from collections.abc import Iterator

import torch
from jaxtyping import Int
from torch import Tensor

from vitdemo.attacks.norms import LINF, TINY, Norm, PerImage, per_pixel
from vitdemo.models.base import Logits
from vitdemo.models.hardware import Forward
from vitdemo.models.preprocess import Pixels

Classes = Int[Tensor, " batch"]

MOMENTUM = 0.5
DECAY, SHORTEST = 0.7, 0.25


def pgd(
    model: Forward,
    clean: Pixels,
    classes: Classes,
    *,
    radius: float,
    steps: int = 10,
    step_size: float = 1.0,
    decay: float = DECAY,
    momentum: float = MOMENTUM,
    norm: Norm = LINF,
    targeted: bool = False,
    start: Pixels | None = None,
) -> Iterator[Pixels]:
    """The attacked images after each step. `step_size` is the first step's share of the radius.

    A targeted attack goes uphill, towards `classes`. FGSM is one step of size 1. Madry's plain form
    has `decay=1` and `momentum=0`.
    """
    attacked = clean if start is None else norm.project(start, clean, radius)
    velocity = torch.zeros_like(clean)
    for number in range(steps):
        _, gradient = margin_gradient(model, attacked, classes, soft=True)
        velocity = accelerate(velocity, gradient if targeted else -gradient, norm, momentum)
        length = step_size * shrinking(torch.tensor(number / steps), decay)
        attacked = step(attacked, clean, velocity, length, radius, norm)
        yield attacked


def margin(
    logits: Logits, classes: Classes, *, soft: bool = False, rivals: Classes | None = None
) -> PerImage:
    """The true class's logit less the best other one. Below zero, the model is wrong.

    The soft margin weighs every other class. Its gradient points the way cross-entropy's does, but
    does not vanish when the model is sure. With `rivals`, it is the lead on that one class.
    """
    others = logits.scatter(1, classes[:, None], -torch.inf)
    best = others.logsumexp(1) if soft else others.amax(1)
    best = best if rivals is None else logits.gather(1, rivals[:, None])[:, 0]
    return logits.gather(1, classes[:, None])[:, 0] - best


def margin_gradient(
    model: Forward,
    pixels: Pixels,
    classes: Classes,
    *,
    soft: bool = False,
    rivals: Classes | None = None,
) -> tuple[Logits, Pixels]:
    """The logits, and the direction in which each image's margin grows."""
    with torch.enable_grad():
        pixels = pixels.detach().requires_grad_()
        logits = model(pixels)
        lead = margin(logits, classes, soft=soft, rivals=rivals)
        (gradient,) = torch.autograd.grad(lead.sum(), pixels)
    return logits.detach(), gradient.nan_to_num()


def accelerate(velocity: Pixels, push: Pixels, norm: Norm, momentum: float = MOMENTUM) -> Pixels:
    """Earlier directions fade slowly, which damps a zigzag. Steep or flat, each counts alike."""
    return momentum * velocity + push / per_pixel(norm.slope(push).clamp(min=TINY))


def shrinking(progress: Tensor, decay: float = DECAY) -> Tensor:
    """Long steps find a good region, and short ones settle into it. `progress` runs from 0 to 1."""
    return (decay ** (10 * progress)).clamp(min=SHORTEST)


def step(
    attacked: Pixels,
    clean: Pixels,
    velocity: Pixels,
    length: float | Tensor,
    radius: float | Tensor,
    norm: Norm,
) -> Pixels:
    """Moves `length` radii in the steepest direction, and back to within the radius."""
    direction = norm.steepest(within_range(velocity, attacked))
    return norm.project(attacked + length * radius * direction, clean, radius)


def within_range(push: Pixels, pixels: Pixels) -> Pixels:
    """Without what would take a pixel beyond black or white, which would waste an L2 step."""
    return push * torch.where(push < 0, pixels > 0, pixels < 1)
