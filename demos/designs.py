"""Trains five designs of a small ViT at one budget, and stores their curves for the Train tab.

    python -m demos.designs DATA [--trained FOLDER]

DATA has train/ and test/ class folders of CIFAR-10. Each run goes to `runs/design-NAME`. With
--trained, nothing is trained, and the finished runs in that folder are gathered.
"""

from pathlib import Path

import typer

from demos.publish import write_table
from demos.training import test_scores, train
from vitdemo import load
from vitdemo.evaluation.metrics import Share
from vitdemo.models.files import checkpoint
from vitdemo.models.profile import profile
from vitdemo.training.designs import DESIGNS, SMALL_VIT, STUDY, STUDY_FILE, DesignRun, DesignStudy

EPOCHS = 8
RECIPE = (
    f"--model vit --width {SMALL_VIT.width} --depth {SMALL_VIT.depth} --epochs {EPOCHS} "
    "--batch-size 128 --learning-rate 4e-3 --optimizer muon"
)


def gathered(name: str, folder: Path, data: Path) -> DesignRun | None:
    """None for a run that has not ended."""
    if not (folder / checkpoint.CONFIG).is_file():
        return None
    config = checkpoint.read_config(folder, checkpoint.Checkpoint)
    if len(config.history) != EPOCHS:
        return None
    if config.vit != DESIGNS[name].config:
        raise typer.BadParameter(f"{folder} is not the design {name}.")

    def curve(metric: str) -> list[float]:
        return [round(epoch[metric], 4) for epoch in config.history]

    scores = test_scores(folder, data)
    return DesignRun(
        name=name,
        parameters=profile(load(folder)).parameters,
        train_loss=curve("train_loss"),
        val_loss=curve("val_loss"),
        val_accuracy=curve("val_accuracy"),
        test=Share(scores.count, scores.accuracy, scores.low, scores.high),
    )


def main(data: Path, trained: Path | None = None) -> None:
    runs = []
    for name, design in DESIGNS.items():
        if trained:
            folder = trained / f"design-{name}"
        else:
            folder = train(data, f"design-{name}", f"{RECIPE} {design.flags}")
        if run := gathered(name, folder, data):
            runs.append(run)
        else:
            print(f"Left out {name}: {folder} holds no finished run.")
    STUDY_FILE.write_bytes(STUDY.dump_json(DesignStudy(runs), indent=1) + b"\n")

    header = ("design", "parameters", "validation loss", "test accuracy (95% interval)")
    rows = [
        (
            DESIGNS[run.name].title,
            f"{run.parameters:,}",
            f"{run.val_loss[-1]:.2f}",
            f"{run.test.accuracy:.1%} ({100 * run.test.low:.1f} to {100 * run.test.high:.1f})",
        )
        for run in runs
    ]
    write_table("results.md", "designs", header, rows)


if __name__ == "__main__":
    typer.run(main)
