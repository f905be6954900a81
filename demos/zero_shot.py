"""A zero-shot model under PGD, FGSM and noise: how a weak attack flatters a model.

    python -m demos.zero_shot [--data DATA --limit N] [--model clip-b32]

By default it uses the bundled CIFAR-10 test images (Krizhevsky 2009).
"""

import typer

from demos.publish import FIGURES, write_table
from vitdemo import load
from vitdemo.api.cache import cached_attack
from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.epsilons import EPSILONS
from vitdemo.attacks.plan import plan_attack
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED
from vitdemo.evaluation import figures
from vitdemo.evaluation.robustness import robustness_curve
from vitdemo.progress import finish

SHOWN = (0, 0.25, 1, 2, 4, 8)


def main(data: str = BUNDLED, limit: int = 20, model: str = "siglip-b16") -> None:
    images, curves = open_set(data).sample(limit), {}
    for name, attack in ATTACKS.items():
        plan = plan_attack(load(model), images, AttackSettings(name))
        curves[attack.title] = robustness_curve(finish(cached_attack(plan)).outcomes, EPSILONS)
    rows = [
        (title, *(f"{point.accuracy:.0%}" for point in curve if point.epsilon in SHOWN))
        for title, curve in curves.items()
    ]
    about = f"{model} on {len(plan.items)} images, at {plan.resolution}"
    header = ("attack", "clean", *(f"{epsilon:g}/255" for epsilon in SHOWN[1:]))
    write_table("results.md", "zero-shot", header, rows, f"Accuracy of {about}.")
    figures.save(figures.robustness_curves(curves, about), FIGURES / "zero-shot.png")


if __name__ == "__main__":
    typer.run(main)
