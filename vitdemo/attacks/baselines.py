"""FGSM (Goodfellow et al. 2015) and random noise: one fixed direction, scored at every epsilon.

A longer step in one direction can overshoot, so unlike PGD's these curves may rise.
"""

from collections.abc import Callable, Iterator, Sequence

import torch

from vitdemo.attacks.goals import Classes
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Outcome, Update, as_bytes
from vitdemo.attacks.pgd import either
from vitdemo.attacks.runner import Runner
from vitdemo.attacks.settings import AttackSettings
from vitdemo.models.preprocess import Pixels


def fgsm(runner: Runner, rows: Sequence[int], settings: AttackSettings) -> Iterator[Update]:
    def uphill(batch: list[int], clean: Pixels, classes: Classes) -> Pixels:
        with runner.draws(settings.seed, batch[0], 1):
            _, gradient = runner.gradient(runner.goal(classes), clean)
        return gradient

    return one_direction(runner, rows, settings, uphill, gradients=1)


def noise(runner: Runner, rows: Sequence[int], settings: AttackSettings) -> Iterator[Update]:
    def random(batch: list[int], clean: Pixels, classes: Classes) -> Pixels:
        return runner.images.signs(batch, clean, seed=settings.seed)

    return one_direction(runner, rows, settings, random, gradients=0)


def one_direction(
    runner: Runner,
    rows: Sequence[int],
    settings: AttackSettings,
    direction_of: Callable[[list[int], Pixels, Classes], Pixels],
    *,
    gradients: int,
) -> Iterator[Update]:
    norm, scored = NORMS[settings.norm], 0
    total = len(rows) * len(settings.epsilons)
    for batch in runner.batches(rows):
        clean, classes = runner.batch(batch)
        seed = settings.seed + batch[0]
        direction = norm.ball(1.0).step(clean, direction_of(batch, clean, classes), 1) - clean
        is_dead = ~direction.flatten(1).any(1)
        scores = [runner.score(clean, classes, seed=seed)]
        # An image that is wrong already needs no attack, and stays wrong at every epsilon.
        is_attacked = scores[0][1] > 0
        direction = either(is_attacked, direction, torch.zeros_like(direction))
        used = torch.zeros_like(scores[0][1])
        for epsilon in settings.epsilons[1:]:
            radius = norm.radius(epsilon)
            ball = norm.ball(radius)
            adversarial = ball.project(clean + radius * direction, clean)
            scores.append(runner.score(adversarial, classes, seed=seed))
            used = used.maximum(ball.size(adversarial - clean) / radius)
            scored += len(batch)
            yield Update(scored / total)
        predictions = torch.stack([predicted for predicted, _ in scores], 1).tolist()
        robust = torch.stack([shares for _, shares in scores], 1).tolist()
        dead, budgets = is_dead.tolist(), used.tolist()
        outcomes = {
            row: Outcome(
                target=runner.images.classes[row],
                predictions=tuple(predictions[index]),
                robust=tuple(robust[index]),
                gradients=gradients,
                dead_gradients=gradients * dead[index],
                budget_used=budgets[index],
                perturbations=(as_bytes(direction[index]),) if row < runner.images.kept else (),
            )
            for index, row in enumerate(batch)
        }
        scored += len(batch)
        yield Update(scored / total, outcomes)
