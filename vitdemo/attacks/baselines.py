"""FGSM (Goodfellow et al. 2015) and random noise: one fixed direction, scored at every epsilon.

A longer step in one direction can overshoot, so unlike PGD's these curves may rise.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch

from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Outcome, as_bytes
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

    def aim(batch: list[int]) -> tuple[list[int], Pixels, Pixels]:
        pixels, classes = runner.batch(batch)
        return batch, pixels, norm.steepest(direction_of(batch, pixels, classes))

    # An image that is wrong already needs no attack, and stays wrong at every epsilon.
    right = (row for row, outcome in enumerate(clean) if outcome.breaks_at is None)
    for rows, pixels, directions in runner.in_batches(aim, right):
        outcomes = [
            replace(
                clean[row],
                gradients=gradients,
                dead_gradients=int(not direction.any()),
                change=as_bytes(direction) if row < runner.images.kept else None,
            )
            for row, direction in zip(rows, directions, strict=True)
        ]
        for index in settings.coarse_first:
            radius = norm.radius(settings.epsilons[index])
            attacked = norm.project(pixels + radius * directions, pixels, radius)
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
