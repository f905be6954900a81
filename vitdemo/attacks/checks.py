"""Checks on the attack itself, after Carlini et al. 2019. A failed attack is not a robust model."""

from collections.abc import Sequence
from dataclasses import dataclass

from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.settings import AttackSettings

UPPER_BOUND = "The curve is an upper bound on robustness: a stronger attack can only lower it."
DEAD_SHARE = 0.05
ALWAYS_BREAKS = 16  # an undefended model has no image left at this epsilon


@dataclass(frozen=True)
class Check:
    passed: bool
    text: str


def run_checks(outcomes: Sequence[Outcome], settings: AttackSettings) -> list[Check]:
    used = max(outcome.budget_used for outcome in outcomes)
    checks = [Check(used < 1.001, f"The largest change to a pixel measures {used:.0%} of epsilon.")]
    if gradients := sum(outcome.gradients for outcome in outcomes):
        dead = sum(outcome.dead_gradients for outcome in outcomes) / gradients
        fine = dead <= DEAD_SHARE
        blind = "" if fine else " The attack is blind there, so this is no sign of robustness."
        checks.append(Check(fine, f"{dead:.0%} of the gradients are dead (all zero).{blind}"))
    if not ATTACKS[settings.attack].is_baseline:
        checks += [_reaches_zero(outcomes, settings.epsilons[-1]), _beats_weaker_attacks(outcomes)]
    return checks


def _reaches_zero(outcomes: Sequence[Outcome], largest: float) -> Check:
    standing = sum(outcome.breaks_at is None for outcome in outcomes)
    if not standing:
        return Check(True, f"The largest budget, {largest:g}/255, breaks every image.")
    text = f"The largest budget, {largest:g}/255, leaves {standing} of {len(outcomes)} standing."
    if largest < ALWAYS_BREAKS:
        return Check(True, text)
    return Check(False, f"{text} Unless the model was trained to resist, suspect the attack.")


def _beats_weaker_attacks(outcomes: Sequence[Outcome]) -> Check:
    fgsm, noise = (sum(name in o.beaten_by for o in outcomes) for name in ("fgsm", "noise"))
    if not fgsm and not noise:
        return Check(True, "Neither FGSM nor noise breaks an image where the attack last failed.")
    return Check(
        False,
        f"FGSM breaks {fgsm} and noise {noise} of {len(outcomes)} images at an epsilon where "
        "the attack failed. The gradient may be masked: try the thorough setting.",
    )
