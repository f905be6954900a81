"""FGSM (Goodfellow et al. 2015) and random noise: one fixed direction, scored at every epsilon.

A longer step in one direction can overshoot, so unlike PGD's these curves may rise.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch

from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.pgd import Classes, margin_gradient
from vitdemo.attacks.runner import Runner
from vitdemo.attacks.settings import AttackSettings
from vitdemo.models.preprocess import Pixels

Changes = Iterator[dict[int, Outcome]]


def fgsm(runner: Runner, clean: Sequence[Outcome], settings: AttackSettings) -> Changes:
    def downhill(rows: list[int], pixels: Pixels, classes: Classes) -> Pixels:
        return -margin_gradient(runner.fast, pixels, classes, soft=True)[1]

    return one_direction(runner, clean, settings, downhill, gradients=1)


def noise(runner: Runner, clean: Sequence[Outcome], settings: AttackSettings) -> Changes:
    def random(rows: list[int], pixels: Pixels, classes: Classes) -> Pixels:
        return runner.images.noise(rows, pixels, seed=settings.seed)

    return one_direction(runner, clean, settings, random, gradients=0)


def one_direction(
    runner: Runner,
    clean: Sequence[Outcome],
    settings: AttackSettings,
    direction_of: Callable[[list[int], Pixels, Classes], Pixels],
    *,
    gradients: int,
) -> Changes:
    """After each epsilon of each batch, the outcomes that it changed."""
    norm = NORMS[settings.norm]

    def aim(batch: list[int]) -> tuple[list[int], Pixels, Pixels] | None:
        # An image that is wrong already needs no attack, and stays wrong at every epsilon.
        rows = [row for row in batch if clean[row].breaks_at is None]
        if not rows:
            return None
        pixels, classes = runner.batch(rows)
        return rows, pixels, norm.steepest(direction_of(rows, pixels, classes))

    for rows, pixels, direction in filter(None, runner.in_batches(aim)):
        dead = (~direction.flatten(1).any(1)).tolist()
        outcomes = [
            replace(clean[row], gradients=gradients, dead_gradients=int(no_slope))
            for row, no_slope in zip(rows, dead, strict=True)
        ]
        for index, radius in enumerate(map(norm.radius, settings.epsilons[1:]), 1):
            attacked = norm.project(pixels + radius * direction, pixels, radius)
            with torch.no_grad():
                predicted = runner.exact(attacked).argmax(1).tolist()
            used = (norm.size(attacked - pixels) / radius).tolist()
            outcomes = [
                replace(
                    old,
                    predictions=(*old.predictions[:index], new, *old.predictions[index + 1 :]),
                    budget_used=max(old.budget_used, share),
                )
                for old, new, share in zip(outcomes, predicted, used, strict=True)
            ]
            yield dict(zip(rows, outcomes, strict=True))
