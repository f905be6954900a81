"""Accuracy against epsilon."""

from collections.abc import Sequence
from dataclasses import dataclass

from vitdemo.attacks.outcome import Outcome, Sweep
from vitdemo.attacks.plan import Plan
from vitdemo.attacks.runner import SCORING_DRAWS
from vitdemo.attacks.sweep.checks import check_notices
from vitdemo.attacks.transfer import Transfer
from vitdemo.data.reader import skip_warnings
from vitdemo.evaluation.metrics import chance_warnings, interval
from vitdemo.notices import About, Notice


@dataclass(frozen=True)
class CurvePoint:
    epsilon: float
    accuracy: float
    low: float
    high: float


def robustness_curve(outcomes: Sequence[Outcome], epsilons: Sequence[float]) -> list[CurvePoint]:
    """Without any outcome, there is no point."""
    if not outcomes:
        return []
    rights = (sum(shares) for shares in zip(*(outcome.robust for outcome in outcomes), strict=True))
    return [_point(*pair, len(outcomes)) for pair in zip(epsilons, rights, strict=True)]


def transfer_curves(transfer: Transfer) -> list[list[list[CurvePoint]]]:
    """By the model that was attacked, and the model that scored."""

    def curve(rights: list[float]) -> list[CurvePoint]:
        return [
            _point(*pair, transfer.count) for pair in zip(transfer.epsilons, rights, strict=True)
        ]

    return [[curve(rights) for rights in row] for row in transfer.right.tolist()]


def _point(epsilon: float, right: float, count: int) -> CurvePoint:
    """For a random model, `right` is the mean count over its draws."""
    accuracy = right / count
    low, high = interval(round(right), count)
    return CurvePoint(epsilon, accuracy, min(low, accuracy), max(high, accuracy))


def attack_notices(plan: Plan, sweep: Sweep) -> list[Notice]:
    """What the attack has to say of itself."""
    notices = check_notices(plan.settings, sweep)
    if plan.random:
        subject = "model" if plan.model.random else "defence"
        sentence = f"The {subject} is random, so each image was scored over {SCORING_DRAWS} draws."
        if plan.settings.attack == "pgd":
            sentence += " PGD averaged its gradients over other draws (EOT)."
        notices.append(Notice(About.METHOD, sentence))
    return notices


def set_warnings(plan: Plan, sweep: Sweep) -> list[Notice]:
    """What was wrong with the images before any attack."""
    notices = [*skip_warnings(plan.skipped), *plan.notices]
    if sweep.outcomes and not plan.defence:  # a harsh defence may cost all the accuracy
        count = len(sweep.outcomes)
        clean = sum(outcome.robust[0] for outcome in sweep.outcomes) / count
        notices += chance_warnings(clean, count, len(plan.model.labels))
    return notices
