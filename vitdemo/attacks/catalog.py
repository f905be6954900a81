"""Every attack, under its name. It imports nothing heavy, as `--help` lists them.

An attack is a generator that takes the clean outcomes, and yields those that it has changed:

    attack(runner, clean, settings) -> Iterator[dict[int, Outcome]]
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Attack:
    title: str
    function: str
    is_baseline: bool = False  # known to be weak, so that its failing is no cause for a warning


ATTACKS = {
    "pgd": Attack("PGD", "vitdemo.attacks.sweep:sweep"),
    "fgsm": Attack("FGSM", "vitdemo.attacks.baselines:fgsm", is_baseline=True),
    "noise": Attack("Noise", "vitdemo.attacks.baselines:noise", is_baseline=True),
}
DEFAULT_ATTACK = next(iter(ATTACKS))
