"""The search for the smallest epsilon that breaks each image, as one step over a whole batch.

An image starts at the epsilon that a linear model of it would need. If PGD breaks it there, it
tries the next smaller one; if not, the next larger. It keeps its perturbation as it moves, so no
step is wasted, and it is settled when an epsilon that held lies next to one that broke it.

Nothing here reads a tensor's value in Python, so a step never waits for a GPU.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from vitdemo.attacks import pgd
from vitdemo.attacks.norms import NORMS, PerImage, per_pixel
from vitdemo.attacks.pgd import Classes
from vitdemo.attacks.settings import AttackSettings
from vitdemo.models.preprocess import Pixels

Radii = Float[Tensor, " epsilons"]  # rising; the first, 0, is the clean image
Indices = Int[Tensor, " batch"]
Flags = Bool[Tensor, " batch"]

FIRST_GUESS = 0.5  # times the radius that would break a linear model
OPTIMISM = 8.0  # an epsilon is left once the margin is this many times what seems within reach


@dataclass(frozen=True)
class SearchState:
    """The images being attacked, one row each. `held`, `broken` and `trying` index the radii."""

    rows: Indices  # in the set
    classes: Classes
    clean: Pixels
    attacked: Pixels
    velocity: Pixels
    first_direction: Pixels  # which is FGSM's
    held: Indices  # the largest at which the attack gave up
    broken: Indices  # the smallest at which it succeeded; len(radii) for none
    trying: Indices  # 0 until the first gradient has chosen one
    steps: Indices  # taken at that one

    @classmethod
    def start(cls, rows: Indices, classes: Classes, clean: Pixels, broken: Indices) -> Self:
        none, still = torch.zeros_like(rows), torch.zeros_like(clean)
        return cls(rows, classes, clean, clean, still, still, none, broken, none, none)

    def only(self, chosen: Tensor) -> Self:
        return replace(self, **{f.name: vars(self)[f.name][chosen] for f in fields(self)})

    def joined(self, other: Self) -> Self:
        ours, theirs = vars(self), vars(other)
        return replace(self, **{name: torch.cat([ours[name], theirs[name]]) for name in ours})

    @property
    def settled(self) -> Flags:
        return self.broken - self.held <= 1


def advance(
    state: SearchState,
    margins: PerImage,
    gradient: Pixels,
    fooled: Flags,
    radii: Radii,
    settings: AttackSettings,
) -> SearchState:
    """Given what was found at the current points: the radii to try, and the next points."""
    s, fresh, norm = state, state.trying == 0, NORMS[settings.norm]
    downhill = norm.steepest(-gradient)

    spent = s.steps >= settings.steps
    if settings.stops_early:
        # Were the model linear from here, the best point within the radius would lower the margin
        # by `reach`. It tends to zero as PGD converges (the criterion of Wang et al. 2019).
        radius = per_pixel(radii[s.trying])
        best = norm.project(s.clean + radius * downhill, s.clean, radius)
        reach = (gradient * (s.attacked - best)).sum((1, 2, 3))
        spent |= margins > OPTIMISM * reach
    broken = torch.where(fooled, s.trying, s.broken)
    held = torch.where(spent & ~fooled, s.trying, s.held)

    guess = torch.bucketize(FIRST_GUESS * margins / norm.slope(gradient).clamp(min=1e-30), radii)
    trying = torch.where(fresh, guess, s.trying).clamp(held + 1, broken - 1)
    trying = trying.clamp(1, len(radii) - 1)
    steps = torch.where(trying == s.trying, s.steps, 0)

    # Going down, the perturbation that worked is scaled to fit. Going up, it has room to grow.
    shrink = per_pixel((radii[trying] / radii[s.trying]).clamp(max=1))
    attacked = s.clean + shrink * (s.attacked - s.clean)
    velocity = pgd.accelerate(s.velocity, -gradient, norm)
    length = settings.step_size * pgd.shrinking((steps + (trying < s.trying)) / settings.steps)
    radius = per_pixel(radii[trying])
    return replace(
        s,
        attacked=pgd.step(attacked, s.clean, velocity, per_pixel(length), radius, norm),
        velocity=velocity,
        first_direction=torch.where(per_pixel(fresh), downhill, s.first_direction),
        held=held,
        broken=broken,
        trying=trying,
        steps=steps + 1,
    )
