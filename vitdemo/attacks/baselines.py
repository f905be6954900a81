"""FGSM (Goodfellow et al. 2015) and random noise: one fixed direction, scored at every rung.

A longer step in one direction can overshoot, so unlike PGD's these curves may rise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch

from vitdemo.attacks.batches import Victim
from vitdemo.attacks.outcome import Attack, Outcome
from vitdemo.attacks.pgd import margin_gradient, project
from vitdemo.models.preprocess import Pixels


def one_direction(
    victim: Victim, clean: Sequence[Outcome], epsilons: Sequence[float], attack: Attack, seed: int
) -> Iterator[dict[int, Outcome]]:
    """After each rung of each batch, the outcomes that it changed."""

    def aim(batch: list[int]) -> tuple[list[int], Pixels, Pixels] | None:
        # An image that is wrong already needs no attack, and stays wrong at every rung.
        rows = [row for row in batch if clean[row].breaking_rung is None]
        if not rows:
            return None
        pixels, classes = victim.batch(rows)
        if attack == "noise":
            return rows, pixels, victim.targets.noise(rows, pixels, seed=seed)
        return rows, pixels, -margin_gradient(victim.fast, pixels, classes, soft=True)[1].sign()

    for rows, pixels, direction in filter(None, victim.in_batches(aim)):
        dead = (~direction.flatten(1).any(1)).tolist()
        outcomes = [
            replace(clean[row], gradients=int(attack == "fgsm"), dead_gradients=int(no_slope))
            for row, no_slope in zip(rows, dead, strict=True)
        ]
        for rung, epsilon in enumerate(epsilons[1:], 1):
            attacked = project(pixels + direction * epsilon / 255, pixels, epsilon)
            with torch.no_grad():
                predicted = victim.exact(attacked).argmax(1).tolist()
            used = (255 * (attacked - pixels).abs().amax((1, 2, 3)) / epsilon).tolist()
            outcomes = [
                replace(
                    old,
                    predictions=(*old.predictions[:rung], seen, *old.predictions[rung + 1 :]),
                    budget_used=max(old.budget_used, share),
                )
                for old, seen, share in zip(outcomes, predicted, used, strict=True)
            ]
            yield dict(zip(rows, outcomes, strict=True))
