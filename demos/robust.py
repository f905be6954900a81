"""Trains `cifar10-vit-robust`, and attacks it beside `cifar10-vit` at RobustBench's 8/255.

    python -m demos.robust DATA

DATA is as for `demos.cifar10`, which has to run first.
"""

from pathlib import Path

import typer

import vitdemo
from demos.cifar10 import CREDIT, TERMS
from demos.publish import FIGURES, write_table
from demos.training import ship, with_interval
from vitdemo.models.catalog import MOVED

FIRST_STAGE = (
    "--model checkpoints/cifar10-vit --tune all --adversarial 4 --adversarial-steps 1 "
    "--epochs 1 --batch-size 128 --learning-rate 2e-3 --optimizer muon"
)
SECOND_STAGE = (
    "--model checkpoints/cifar10-vit-robust --tune all --adversarial 8 --adversarial-steps 2 "
    "--epochs 13 --batch-size 128 --learning-rate 3e-3 --optimizer muon"
)
MODELS = ("cifar10-vit", "cifar10-vit-robust")
EPSILON = 8


def train_both_stages(data: Path) -> None:
    first = (
        f"{CREDIT} It is `checkpoints/cifar10-vit`, trained further on images attacked at 4/255."
    )
    ship(data, "cifar10-vit-robust", FIRST_STAGE, credit=first, terms=TERMS)
    second = (
        f"{CREDIT} It is `checkpoints/cifar10-vit-robust`, trained further on images attacked at "
        f"{EPSILON}/255. The short name `cifar10-vit-robust` opens this folder."
    )
    ship(data, MOVED["cifar10-vit-robust"], SECOND_STAGE, credit=second, terms=TERMS)


def main(data: Path) -> None:
    train_both_stages(data)
    curves = vitdemo.attack(list(MODELS), data, split="test")
    curves.save(FIGURES / "robust.png")
    rows = []
    for name, default in zip(MODELS, curves.results, strict=True):
        at_epsilon = next(point for point in default.curve if point.epsilon == EPSILON)
        thorough = vitdemo.attack(name, data, EPSILON, split="test", thorough=True)
        points = (default.curve[0], at_epsilon, thorough.curve[-1])
        rows.append((f"`{name}`", *map(with_interval, points)))
    header = (
        "model",
        "clean",
        f"default attack at {EPSILON}/255",
        f"`--thorough` at {EPSILON}/255",
    )
    write_table("results.md", "robust", header, rows)


if __name__ == "__main__":
    typer.run(main)
