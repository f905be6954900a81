"""Every attack, under its name. It imports nothing heavy, as `--help` lists them.

An attack is a generator. It takes some rows of the runner's images, all of one size, and by its
last update has given an outcome for each:

    attack(runner, rows, settings) -> Iterator[Update]
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Attack:
    title: str
    function: str
    is_baseline: bool = False  # known to be weak, so it is neither checked nor made stronger


ATTACKS = {
    "pgd": Attack("PGD", "vitdemo.attacks.sweep.stages:sweep"),
    "fgsm": Attack("FGSM", "vitdemo.attacks.baselines:fgsm", is_baseline=True),
    "noise": Attack("Noise", "vitdemo.attacks.baselines:noise", is_baseline=True),
}
DEFAULT_ATTACK = next(iter(ATTACKS))
