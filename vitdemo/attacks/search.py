"""The search for the smallest epsilon that breaks each image, as one step over a whole batch.

Each gradient tells which epsilon a linear model of the image would need. PGD tries a stop near
that. When it succeeds there, or gives up, it asks again. It keeps its perturbation as it moves, so
no step is wasted, and the image is settled when a stop that held lies next to one that broke it.

Nothing here reads a tensor's value in Python, so a step never waits for a GPU.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from vitdemo.attacks import pgd
from vitdemo.attacks.norms import NORMS, TINY, PerImage, per_pixel
from vitdemo.attacks.pgd import Classes
from vitdemo.attacks.settings import AttackSettings
from vitdemo.models.preprocess import Pixels

Radii = Float[Tensor, " epsilons"]  # rising; the first, 0, is the clean image
Stops = Int[Tensor, " stops"]  # the indices of the radii that may be tried, rising
Indices = Int[Tensor, " batch"]
Flags = Bool[Tensor, " batch"]

FIRST_GUESS = 0.5  # times the radius that would break a linear model
FIRST_AT_MOST = 0.06  # of the usual largest epsilon. A change that grows finds the shorter way
LATER_GUESS = 0.95
OPTIMISM = 4.0  # a stop is left once the margin is this many times what seems within reach
CLOSE, CLOSE_STEPS = 0.04, 5  # with this share of the clean margin left, it gets so many steps
NEAR = 2  # the age at which steps go on after a short move


@dataclass(frozen=True)
class SearchState:
    """The images being attacked, one row each. `held`, `broken` and `trying` index the radii."""

    classes: Classes
    clean: Pixels
    attacked: Pixels
    gradient: Pixels  # of the margin, at `attacked`
    margins: PerImage  # there
    clean_margins: PerImage
    velocity: Pixels
    held: Indices  # the largest at which the attack gave up
    broken: Indices  # the smallest at which it succeeded; len(radii) for none
    trying: Indices  # 0 until the first gradient has chosen one
    steps: Indices  # taken at that one
    age: Indices  # how far the steps have shrunk, counted in steps

    @classmethod
    def start(cls, classes: Classes, clean: Pixels, stops: int) -> Self:
        none, still = torch.zeros_like(classes), torch.zeros_like(clean)
        shared = (clean, still, none.float(), none.float(), still, none, none + stops, *[none] * 3)
        return cls(classes, clean, *(tensor.clone() for tensor in shared))

    def only(self, rows: Indices) -> Self:
        return replace(self, **{name: tensor[rows] for name, tensor in vars(self).items()})

    def put(self, rows: Indices, part: Self) -> None:
        for name, tensor in vars(part).items():
            vars(self)[name][rows] = tensor

    def where(self, chosen: Flags, other: Self) -> Self:
        ours, theirs = vars(self), vars(other)
        return replace(self, **{name: either(chosen, ours[name], theirs[name]) for name in ours})

    def open_stops(self, stops: Stops) -> tuple[Indices, Indices]:
        """The first and the last place in `stops` between what held and what broke."""
        first = torch.searchsorted(stops, self.held, right=True)
        return first, torch.searchsorted(stops, self.broken) - 1


def either(chosen: Flags, first: Tensor, second: Tensor) -> Tensor:
    """Row by row. Indexing by a mask would wait for a GPU."""
    return first.where(chosen.view(-1, *[1] * (first.ndim - 1)), second)


def advance(
    state: SearchState, radii: Radii, stops: Stops, settings: AttackSettings
) -> SearchState:
    """Chooses each image's stop, and takes one step of PGD there."""
    s, norm = state, NORMS[settings.norm]
    at_clean = s.margins + (s.gradient * (s.clean - s.attacked)).sum((1, 2, 3))
    needed = at_clean / norm.slope(pgd.within_range(-s.gradient, s.clean)).clamp(min=TINY)
    # Past the boundary the gradient says little, so the guess lies between there and the start.
    between = radii[s.trying] * s.clean_margins / (s.clean_margins - s.margins).clamp(min=TINY)
    needed = torch.where(s.margins < 0, between, needed)
    first = (FIRST_GUESS * needed).clamp(max=FIRST_AT_MOST * norm.radius(norm.usual))
    guess = torch.where(s.trying == 0, first, LATER_GUESS * needed)
    place = torch.bucketize(guess, radii[stops]).clamp(*s.open_stops(stops))
    stays = (s.held < s.trying) & (s.trying < s.broken)
    trying = torch.where(stays, s.trying, stops[place])

    # The change is scaled to fit. After a short move it is nearly right, and so are short steps.
    ratio = radii[trying] / radii[s.trying].clamp(min=TINY)
    near = (ratio > 0.6) & (ratio < 1.7)
    age = torch.where(stays, s.age, torch.where(near, NEAR, (ratio < 1).long()))
    scale = torch.where(near, ratio, ratio.clamp(max=1))
    attacked = s.clean + per_pixel(scale) * (s.attacked - s.clean)

    velocity = pgd.accelerate(s.velocity, -s.gradient, norm)
    length = per_pixel(settings.step_size * pgd.shrinking(age / settings.steps))
    return replace(
        s,
        attacked=pgd.step(attacked, s.clean, velocity, length, per_pixel(radii[trying]), norm),
        velocity=velocity,
        trying=trying,
        steps=s.steps * stays + 1,
        age=age + 1,
    )


def judge(
    state: SearchState,
    margins: PerImage,
    gradient: Pixels,
    fooled: Flags,
    radii: Radii,
    settings: AttackSettings,
) -> SearchState:
    """Given what was found at the new points: which stops broke an image, and which held."""
    s, norm = state, NORMS[settings.norm]
    spent = s.steps >= settings.steps
    if settings.stops_early:
        # Were the model linear from here, the best point within the radius would lower the margin
        # by `reach`. It tends to zero as PGD converges (the criterion of Wang et al. 2019).
        radius = per_pixel(radii[s.trying])
        best = pgd.step(s.clean, s.clean, -gradient, 1, radius, norm)
        hopeless = margins > OPTIMISM * (gradient * (s.attacked - best)).sum((1, 2, 3))
        # On a rough model it does not, so the last step's gain is carried forward too.
        left = settings.steps - s.steps
        hopeless |= (s.steps > 1) & (margins > left * (s.margins - margins).abs())
        spent |= hopeless & ((margins > CLOSE * s.clean_margins) | (s.steps >= CLOSE_STEPS))
    return replace(
        s,
        gradient=gradient,
        margins=margins,
        clean_margins=torch.where(s.trying == 0, margins, s.clean_margins),
        held=torch.where(spent & ~fooled, s.trying, s.held),
        broken=torch.where(fooled, s.trying, s.broken),
    )
