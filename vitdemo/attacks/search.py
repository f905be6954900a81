"""The search for each image's breaking rung, as one step over a whole batch.

An image starts at the rung that a linear model of it would need. If PGD breaks it there, it
tries the rung below; if not, the rung above. It keeps its perturbation as it moves, so no step
is wasted, and it is settled when a rung that held lies next to one that broke.

Nothing here reads a tensor's value in Python, so a step never waits for a GPU.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from vitdemo.attacks.pgd import Classes, PerImage, project
from vitdemo.models.preprocess import Pixels

Ladder = Float[Tensor, " rungs"]  # rising epsilons; rung 0 is the clean image
Counts = Int[Tensor, " batch"]
Flags = Bool[Tensor, " batch"]

MOMENTUM = 0.5
FIRST_GUESS = 0.5  # times margin / |gradient|₁, the epsilon that would break a linear model
OPTIMISM = 8.0  # a rung is left once the margin is this many times what seems within reach
DECAY, SHORTEST = 0.7, 0.25  # steps shrink by DECAY per tenth of a rung's budget, to SHORTEST


@dataclass(frozen=True)
class Effort:
    steps: int = 10  # at most, per rung
    step_size: float = 1.0  # of a rung's first step, as a share of epsilon; later ones shrink
    restarts: int = 0  # further tries from random starts, at the rung that held
    give_up: bool = True  # leave a rung once the margin is out of reach
    seed: int = 0


THOROUGH = Effort(steps=50, restarts=3, give_up=False)


@dataclass(frozen=True)
class Climbers:
    """The images being attacked, one row each."""

    index: Counts  # in the set
    classes: Classes
    clean: Pixels
    attacked: Pixels
    momentum: Pixels
    first_signs: Pixels  # of the first gradient, which is FGSM's direction
    held: Counts  # the highest rung that the attack gave up on
    broken: Counts  # the lowest rung that it broke; len(ladder) for none
    rung: Counts  # the one being tried; 0 until the first gradient has chosen it
    steps: Counts  # taken at this rung

    def rows(self, chosen: Tensor) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[chosen] for f in fields(self)})

    def joined(self, other: Self) -> Self:
        names = (f.name for f in fields(self))
        return replace(self, **{n: torch.cat([getattr(self, n), getattr(other, n)]) for n in names})

    @property
    def settled(self) -> Flags:
        return self.broken - self.held <= 1


def start(index: Counts, classes: Classes, clean: Pixels, broken: Counts) -> Climbers:
    none, still = torch.zeros_like(index), torch.zeros_like(clean)
    return Climbers(index, classes, clean, clean, still, still, none, broken, none, none)


def move(
    climbers: Climbers,
    margins: PerImage,
    gradient: Pixels,
    fooled: Flags,
    ladder: Ladder,
    effort: Effort,
) -> Climbers:
    """Given what was seen at the current points: the rung to be on, and the next points."""
    c, fresh = climbers, climbers.rung == 0
    slope = gradient.abs().sum((1, 2, 3)).clamp(min=1e-30)

    spent = c.steps >= effort.steps
    if effort.give_up:
        # Were the model linear from here, the best corner of the box would lower the margin by
        # `reach`. It tends to zero as PGD converges (the criterion of Wang et al. 2019).
        corner = project(c.clean - gradient.sign(), c.clean, _per_pixel(ladder[c.rung]))
        reach = (gradient * (c.attacked - corner)).sum((1, 2, 3))
        spent |= margins > OPTIMISM * reach
    broken = torch.where(fooled, c.rung, c.broken)
    held = torch.where(spent & ~fooled, c.rung, c.held)

    guess = torch.bucketize(FIRST_GUESS * 255 * margins / slope, ladder)
    rung = torch.where(fresh, guess, c.rung).clamp(held + 1, broken - 1).clamp(1, len(ladder) - 1)
    steps = torch.where(rung == c.rung, c.steps, 0)

    epsilon = _per_pixel(ladder[rung])
    # Going down, the perturbation that worked is scaled to fit. Going up, it has room to grow.
    shrink = _per_pixel((ladder[rung] / ladder[c.rung]).clamp(max=1))
    momentum = MOMENTUM * c.momentum + gradient / _per_pixel(slope)
    stride = (
        _per_pixel(effort.step_size * _shrinking(steps + (rung < c.rung), effort)) * epsilon / 255
    )
    attacked = c.clean + shrink * (c.attacked - c.clean) - stride * momentum.sign()
    return replace(
        c,
        attacked=project(attacked, c.clean, epsilon),
        momentum=momentum,
        first_signs=torch.where(_per_pixel(fresh), gradient.sign(), c.first_signs),
        held=held,
        broken=broken,
        rung=rung,
        steps=steps + 1,
    )


def _shrinking(steps: Counts, effort: Effort) -> PerImage:
    """Long steps find a good corner of the box, and short ones settle into it."""
    return (DECAY ** (10 * steps / effort.steps)).clamp(min=SHORTEST)


def _per_pixel(values: Tensor) -> Tensor:
    return values.view(-1, 1, 1, 1)
