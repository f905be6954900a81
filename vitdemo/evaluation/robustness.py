"""Accuracy against epsilon."""

from collections.abc import Sequence
from dataclasses import dataclass

from vitdemo.attacks.checks import run_checks
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.plan import Plan, Sweep
from vitdemo.attacks.transfer import Transfer
from vitdemo.data.reader import skip_warnings
from vitdemo.evaluation.metrics import chance_warnings, interval
from vitdemo.notices import About, Notice


@dataclass(frozen=True)
class CurvePoint:
    epsilon: float
    accuracy: float  # counts unsettled images as right, so it can only fall as they settle
    low: float
    high: float
    right: int
    unsettled: int


def robustness_curve(outcomes: Sequence[Outcome], epsilons: Sequence[float]) -> list[CurvePoint]:
    points, count = [], len(outcomes)
    for index, epsilon in enumerate(epsilons):
        right = sum(outcome.predictions[index] == outcome.target for outcome in outcomes)
        unsettled = sum(outcome.predictions[index] is None for outcome in outcomes)
        low, high = interval(right, count)[0], interval(right + unsettled, count)[1]
        points.append(CurvePoint(epsilon, (right + unsettled) / count, low, high, right, unsettled))
    return points


def transfer_curves(transfer: Transfer) -> list[list[list[CurvePoint]]]:
    """By the model that was attacked, and the model that scored."""

    def point(epsilon: float, right: int) -> CurvePoint:
        return CurvePoint(epsilon, right / count, *interval(right, count), right, 0)

    count, counts = transfer.count, transfer.right.int().tolist()
    return [[list(map(point, transfer.epsilons, curve)) for curve in row] for row in counts]


def failed_checks(plan: Plan, sweep: Sweep) -> list[str]:
    return [
        Notice(About.DOUBT, check.text)
        for check in run_checks(sweep.outcomes, plan.settings)
        if not check.passed
    ]


def set_warnings(plan: Plan, sweep: Sweep) -> list[str]:
    """What was wrong with the images before any attack."""
    count = len(sweep.outcomes)
    clean = sum(outcome.breaks_at != 0 for outcome in sweep.outcomes) / count
    chance = chance_warnings(clean, count, len(plan.model.labels))
    return [*skip_warnings(plan.skipped), *plan.notes, *chance]


def attack_notices(plan: Plan, sweep: Sweep) -> list[Notice]:
    """What the attack has to say of itself."""
    return failed_checks(plan, sweep)
