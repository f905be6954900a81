"""Trains `cifar10-vit-robust` from `cifar10-vit`, and has foolbox attack both.

    python -m demos.robust DATA

DATA is as for `demos.cifar10`.
"""

from pathlib import Path

import foolbox
import torch
import typer

from demos.cifar10 import CREDIT, TERMS
from demos.publish import FIGURES, write_table
from demos.training import ship
from vitdemo import load
from vitdemo.attacks.epsilons import EPSILONS
from vitdemo.attacks.plan import plan_attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.images import open_image
from vitdemo.data.labelled import LabelledSet, open_set
from vitdemo.evaluation import figures
from vitdemo.evaluation.robustness import robustness_curve
from vitdemo.progress import finish

FLAGS = (
    "--model cifar10-vit --tune all --adversarial 4 --adversarial-steps 1 "
    "--epochs 1 --batch-size 128 --learning-rate 2e-3 --optimizer muon"
)
IMAGES, EPSILON = 500, 4


def under_foolbox(name: str, images: LabelledSet) -> float:
    model = load(name)
    pixels = torch.cat([model.view(open_image(example.path)) for example in images.examples])
    classes = torch.tensor([model.labels.index(example.label) for example in images.examples])
    wrapped = foolbox.PyTorchModel(model, bounds=(0, 1), device=model.device)
    attack = foolbox.attacks.LinfPGD(steps=50, rel_stepsize=0.1)
    torch.manual_seed(0)
    batches = zip(pixels.split(50), classes.to(model.device).split(50), strict=True)
    fooled = torch.cat([attack(wrapped, x, y, epsilons=EPSILON / 255)[2] for x, y in batches])
    return 1 - fooled.float().mean().item()


def main(data: Path) -> None:
    credit = f"{CREDIT} It is `cifar10-vit`, trained further on images attacked at 4/255."
    ship(data, "cifar10-vit-robust", FLAGS, credit=credit, terms=TERMS)
    images, curves, rows = open_set(data, "test").sample(IMAGES), {}, []
    for name in ("cifar10-vit", "cifar10-vit-robust"):
        sweep = finish(attack_set(plan_attack(load(name), images, AttackSettings())))
        curves[name] = curve = robustness_curve(sweep.outcomes, EPSILONS)
        shares = (
            curve[0].accuracy,
            curve[EPSILONS.index(EPSILON)].accuracy,
            under_foolbox(name, images),
        )
        rows.append((f"`{name}`", *(f"{share:.1%}" for share in shares)))
    header = ("model", "clean", "our sweep at 4/255", "foolbox PGD-50 at 4/255")
    write_table("results.md", "robust", header, rows)
    title = f"PGD on {IMAGES} CIFAR-10 test images, at 32 px"
    figures.save(figures.robustness_curves(curves, title), FIGURES / "robust.png")


if __name__ == "__main__":
    typer.run(main)
