"""Fooling a classifier with a perturbation of the whole photo, at a small epsilon."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from vitdemo.attacks.fooling.steps import harmonic_steps, pgd_in_8_bits
from vitdemo.attacks.fooling.subject import Attempt, Subject, until_one_holds
from vitdemo.attacks.norms import LINF, Norm
from vitdemo.attacks.pgd import TINY
from vitdemo.models.preprocess import Pixels

EPSILONS = (1, 2, 4, 8, 16)  # which are tried in turn where none is given
STEPS = 15  # before the next epsilon is tried
LAST_STEPS = 150  # at the last one
PATIENCE = 45
FIRST_STEP = 0.6  # as a share of epsilon
HALVED_AT = 6
MOMENTUM = 0.7


def attack_in_ball(
    subject: Subject,
    epsilons: Sequence[float],
    *,
    norm: Norm = LINF,
    direction: Pixels | None = None,
    descends: bool = True,
) -> Iterator[Attempt]:
    """Every attempt, at each epsilon in turn, until one holds.

    Each epsilon starts from `direction`, a perturbation that is stretched to fit. Without
    `descends` that is all, as FGSM and noise take no further step.
    """

    def attempts() -> Iterator[Attempt]:
        for epsilon in epsilons:
            steps = LAST_STEPS if epsilon == epsilons[-1] else STEPS
            yield from _at(subject, epsilon, norm, direction, steps if descends else 1)

    return until_one_holds(attempts(), PATIENCE if descends else 0)


def most_steps(epsilons: Sequence[float]) -> int:
    return STEPS * (len(epsilons) - 1) + LAST_STEPS


def _at(
    subject: Subject, epsilon: float, norm: Norm, direction: Pixels | None, steps: int
) -> Iterator[Attempt]:
    clean, radius = subject.clean, norm.radius(float(epsilon))
    ball, start = norm.ball(radius), None
    if direction is not None:
        start = clean + radius * direction / ball.size(direction).clamp(min=TINY)
    attempts = pgd_in_8_bits(
        subject.measure,
        clean,
        ball,
        harmonic_steps(steps, FIRST_STEP, HALVED_AT),
        momentum=MOMENTUM,
        start=start,
        to_8_bits=partial(norm.to_8_bits, clean=clean, radius=radius),
    )
    return (replace(attempt, epsilon=epsilon) for attempt in attempts)
