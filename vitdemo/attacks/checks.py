"""Checks on the attack itself, after Carlini et al. 2019. A failed attack is not a robust model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.settings import AttackSettings
from vitdemo.caller import setting

UPPER_BOUND = "The curve is an upper bound on robustness: a stronger attack can only lower it."
DEAD_SHARE = 0.05
SIGNS = {
    "square": "a search without gradients beat PGD",
    "restart": "a fresh start broke what had seemed safe",
    "fgsm": "one step beat PGD",
    "bend": "one step turned the gradient aside",
}


@dataclass(frozen=True)
class Check:
    passed: bool
    text: str


def run_checks(outcomes: Sequence[Outcome], settings: AttackSettings) -> list[Check]:
    used = max(outcome.budget_used for outcome in outcomes)
    checks = [Check(used < 1.001, f"The largest change measures {used:.0%} of its epsilon.")]
    if gradients := sum(outcome.gradients for outcome in outcomes):
        dead = sum(outcome.dead_gradients for outcome in outcomes) / gradients
        fine = dead <= DEAD_SHARE
        blind = "" if fine else " They are masked there, which is no sign of robustness."
        checks.append(Check(fine, f"{dead:.0%} of the gradients are dead (all zero).{blind}"))
    if not ATTACKS[settings.attack].is_baseline:
        checks += [_reaches_zero(outcomes, settings), _not_masked(outcomes, settings)]
    return checks


def _reaches_zero(outcomes: Sequence[Outcome], settings: AttackSettings) -> Check:
    norm, largest = NORMS[settings.norm], settings.epsilons[-1]
    budget = f"The largest budget, {norm.text(largest)},"
    if not (standing := sum(outcome.breaks_at is None for outcome in outcomes)):
        return Check(True, f"{budget} breaks every image.")
    text = f"{budget} leaves {standing} of {len(outcomes)} standing."
    if largest < norm.usual:
        return Check(True, text)
    return Check(False, f"{text} Unless the model was trained to resist, suspect the attack.")


def _not_masked(outcomes: Sequence[Outcome], settings: AttackSettings) -> Check:
    seen = Counter(name for outcome in outcomes for name in outcome.masking)
    if not seen:
        return Check(True, "No probe found a sign that the gradients are masked.")
    found = "; ".join(f"{sign} on {seen[name]}" for name, sign in SIGNS.items() if seen[name])
    text = f"The gradients are masked: {found} of the images probed."
    if settings.queries:
        return Check(False, f"{text} More was spent there, but an adaptive attack may go lower.")
    return Check(False, f"{text} Do not believe this curve: use {setting('thorough')}.")
