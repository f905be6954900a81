"""All that a sweep knows about its images, as tensors with one row for each image."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from jaxtyping import Int
from torch import Tensor

from vitdemo.attacks.goals import Classes, Flags
from vitdemo.attacks.pgd import PerImage, either
from vitdemo.models.preprocess import Pixels

Indices = Int[Tensor, " batch"]
Counts = Int[Tensor, " batch"]


@dataclass(frozen=True)
class State:
    """`Indices` here are those of epsilons. One past the last epsilon means none."""

    classes: Classes
    clean: Pixels
    clean_margin: PerImage
    clean_gradient: Pixels

    # Where PGD stands.
    trying: Indices  # 0 until the first gradient has chosen an epsilon
    point: Pixels
    margin: PerImage
    gradient: Pixels
    velocity: Pixels
    steps: Counts  # taken at this epsilon
    age: Counts  # how far the step size has shrunk, counted in steps

    # The largest epsilon at which the attack gave up, and its best failure.
    robust: Indices
    closest: Pixels
    closest_margin: PerImage
    closest_at: Indices

    # The smallest epsilon at which the fast model was fooled, which float32 has yet to confirm.
    claimed: Indices
    claim: Pixels
    claim_margin: PerImage
    tolerance: PerImage  # how far below zero a margin must be, after claims that were refuted

    # The smallest epsilon at which float32 was fooled.
    broken: Indices
    adversarial: Pixels
    prediction: Classes

    # What it has cost.
    gradients: Counts
    dead_gradients: Counts
    queries: Counts
    budget_used: PerImage

    # Signs of masked gradients.
    rough: Flags
    fgsm_wins: Flags
    bends: Flags
    squares_win: Flags
    restart_wins: Flags

    @classmethod
    def start(cls, clean: Pixels, classes: Classes, epsilons: int) -> Self:
        def full(value: bool | float) -> Tensor:
            return torch.full((len(clean),), value, device=clean.device)

        return cls(
            classes=classes,
            clean=clean,
            clean_margin=full(0.0),
            clean_gradient=torch.zeros_like(clean),
            trying=full(0),
            point=clean.clone(),
            margin=full(0.0),
            gradient=torch.zeros_like(clean),
            velocity=torch.zeros_like(clean),
            steps=full(0),
            age=full(0),
            robust=full(0),
            closest=clean.clone(),
            closest_margin=full(torch.inf),
            closest_at=full(0),
            claimed=full(epsilons),
            claim=clean.clone(),
            claim_margin=full(0.0),
            tolerance=full(0.0),
            broken=full(epsilons),
            adversarial=clean.clone(),
            prediction=classes.clone(),
            gradients=full(0),
            dead_gradients=full(0),
            queries=full(0),
            budget_used=full(0.0),
            rough=full(False),
            fgsm_wins=full(False),
            bends=full(False),
            squares_win=full(False),
            restart_wins=full(False),
        )

    @property
    def is_open(self) -> Flags:
        """Whether an untried epsilon lies between one that held and one that broke the image."""
        return self.claimed - self.robust > 1

    def only(self, indices: Tensor) -> Self:
        """A copy of some images' rows."""
        return replace(self, **{name: rows[indices] for name, rows in vars(self).items()})

    def put(self, indices: Tensor, part: Self) -> None:
        for name, rows in vars(part).items():
            vars(self)[name][indices] = rows

    def updated(self, chosen: Flags, **fields: Tensor) -> Self:
        """With these fields' new values, for the chosen images alone."""
        old = vars(self)
        changed = {name: new for name, new in fields.items() if new is not old[name]}
        return replace(
            self, **{name: either(chosen, new, old[name]) for name, new in changed.items()}
        )
