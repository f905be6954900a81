"""Checks on the attack itself, after Carlini et al. 2019. A failed attack is not a robust model.

A sign of masked gradients raises the attack's effort. One that outlasts every remedy leaves doubt.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Effort, Outcome, Sign, Sweep
from vitdemo.attacks.settings import AttackSettings
from vitdemo.notices import About, Notice

UPPER_BOUND = "The curve is an upper bound on robustness: a stronger attack can only lower it."
TELLING_SHARE = 0.01  # of the images. A sign on fewer is a fluke of a large set
SIGNS = {
    Sign.DEAD: "its gradients are zero",
    Sign.ROUGH: "its loss does not change as its gradients say",
    Sign.FGSM_WINS: "one step of FGSM beat PGD",
    Sign.BENDS: "its gradients turn after one step",
    Sign.SQUARES_WIN: "a random search beat PGD",
    Sign.RESTART_WINS: "a restart broke an image that had seemed safe",
}
REMEDIES = {
    Effort.PATIENT: "more and shorter steps, with approximated gradients where those do better",
    Effort.THOROUGH: "restarts, target classes and a random search that needs no gradient",
}


@dataclass(frozen=True)
class Check:
    passed: bool
    text: str


def signs_in(outcomes: Iterable[Outcome]) -> tuple[Sign, ...]:
    listed = list(outcomes)
    counts = Counter(sign for outcome in listed for sign in outcome.signs)
    least = max(1, TELLING_SHARE * len(listed))
    # Only the first images are probed for roughness, however large the set is.
    return tuple(sign for sign in Sign if counts[sign] >= (1 if sign is Sign.ROUGH else least))


def effort_for(signs: Collection[Sign], effort: Effort) -> Effort:
    """What an attack must spend, if at this effort it saw these signs."""
    if not signs:
        return effort
    patience_may_do = Sign.DEAD in signs or Sign.ROUGH in signs
    return Effort.PATIENT if effort is Effort.PLAIN and patience_may_do else Effort.THOROUGH


def run_checks(settings: AttackSettings, sweep: Sweep) -> list[Check]:
    """What was measured. Only a check that leaves the curve in doubt has not passed."""
    outcomes = sweep.outcomes
    if not outcomes:
        return []
    used = max(outcome.budget_used for outcome in outcomes)
    checks = [Check(used < 1.001, f"The largest perturbation measures {used:.0%} of its epsilon.")]
    if ATTACKS[settings.attack].is_baseline:
        return checks + _dead_baseline(outcomes)

    largest = NORMS[settings.norm].text(settings.epsilons[-1])
    standing = sum(outcome.breaks_at is None for outcome in outcomes)
    result = f"leaves {standing} of {len(outcomes)} right" if standing else "breaks every image"
    checks.append(Check(True, f"The largest epsilon, {largest}, {result}."))

    lasting = _lasting_signs(sweep)
    if lasting:
        doubt = (
            f"This curve is in doubt. Even after a stronger attack, {_listed(lasting)}. "
            "An attack that is written for this model may go much lower."
        )
        checks.append(Check(False, doubt))
    elif not sweep.signs:
        checks.append(Check(True, "No check found a sign that the gradients mislead."))
    return checks


def check_notices(settings: AttackSettings, sweep: Sweep) -> list[Notice]:
    notices = []
    if sweep.signs:
        sentence = (
            f"This model's gradients mislead PGD: {_listed(sweep.signs)}. "
            f"So a stronger attack was run, with {REMEDIES[sweep.effort]}."
        )
        notices.append(Notice(About.MASKED_GRADIENTS, sentence))
    for check in run_checks(settings, sweep):
        if not check.passed:
            notices.append(Notice(About.DOUBT, check.text))
    return notices


def _lasting_signs(sweep: Sweep) -> list[Sign]:
    """These mean that the curve rests on the random search, which is far weaker than a gradient."""
    still_standing = any(outcome.robust[1] for outcome in sweep.outcomes)
    if sweep.effort is not Effort.THOROUGH or not still_standing:
        return []
    return [sign for sign in signs_in(sweep.outcomes) if sign in (Sign.DEAD, Sign.SQUARES_WIN)]


def _dead_baseline(outcomes: Collection[Outcome]) -> list[Check]:
    dead = sum(bool(outcome.dead_gradients) for outcome in outcomes)
    if dead < max(1, TELLING_SHARE * len(outcomes)):
        return []
    text = f"The gradient is zero on {dead} of {len(outcomes)} images, so FGSM left them unchanged."
    return [Check(False, f"{text} PGD gets past that by itself.")]


def _listed(signs: Iterable[Sign]) -> str:
    return ", and ".join(SIGNS[sign] for sign in signs)
