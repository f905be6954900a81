"""Deletion and insertion scores of every method, for `vit-b16`.

    python -m demos.faithfulness DATA

DATA has ImageNet validation photos (Russakovsky et al. 2015, image-net.org) in class folders.
"""

from pathlib import Path

import typer

from demos.publish import hardware, write_table
from vitdemo import load
from vitdemo.data.labelled import open_set
from vitdemo.evaluation.faithfulness import score_methods
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.methods import usable_methods
from vitdemo.models.hardware import pick_device
from vitdemo.progress import finish


def rollouts(data: Path, photos: int) -> None:
    names = ["rollout", "focused-rollout"]
    result = finish(score_methods(load("vit-b16"), open_set(data).sample(photos), names))
    scores = result.methods.items()
    rows = [(f"`{name}`", f"{s.deletion_auc:.2f}", f"{s.insertion_auc:.2f}") for name, s in scores]
    header = (f"on {result.count} photos", "deletion ↓", "insertion ↑")
    write_table("results.md", "rollout-faithfulness", header, rows)


def main(data: Path, photos: int = 50, photos_for_slow: int = 2) -> None:
    rollouts(data, 20)
    model, rows = load("vit-b16"), []
    for quick, limit in ((True, photos), (False, photos_for_slow)):
        names = [name for name in usable_methods(model) if METHODS[name].is_quick == quick]
        result = finish(score_methods(model, open_set(data).sample(limit), names))
        chance = result.methods["random"].deletion_auc
        for name, s in result.methods.items():
            scores = (s.deletion_auc, s.deletion_auc / chance, s.insertion_auc, s.seconds)
            rows.append((f"`{name}`", result.count, *(f"{score:.2f}" for score in scores)))
        header = ("method", "photos", "deletion ↓", "of random's", "insertion ↑", "seconds")
        write_table("results.md", "faithfulness", header, rows, f"{hardware(pick_device())}.")


if __name__ == "__main__":
    typer.run(main)
