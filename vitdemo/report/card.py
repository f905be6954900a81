"""The card and the training curves that lie beside a checkpoint's weights."""

from pathlib import Path

from vitdemo.models.checkpoint import CARD, Checkpoint
from vitdemo.report.figures import save, training_curves
from vitdemo.storage import atomic

OWN_TERMS = "These weights follow the terms of their training data, and of their base if any."


def write_card(
    folder: Path, config: Checkpoint, *, data: str, command: str, terms: str = OWN_TERMS
) -> None:
    kinds = {"vit": "A vision transformer", "cnn": "A six-layer CNN"}
    what = kinds.get(config.architecture, f"`{config.base}`, fine-tuned")
    height, width = config.preprocess.size
    last = config.history[-1]
    scores = [
        f"Validation, after epoch {last['epoch']}: accuracy {last['val_accuracy']:.1%}, "
        f"loss {last['val_loss']:.3f}."
    ]
    if test := config.scores:
        scores.append(
            f"Test, {test['count']:,} images: accuracy {test['accuracy']:.1%} "
            f"({test['low']:.1%} to {test['high']:.1%}), macro-F1 {test['macro_f1']:.3f}, "
            f"loss {test['loss']:.3f}."
        )
    sections = [
        f"# {folder.resolve().name}",
        f"{what}: {len(config.labels)} classes, {width} x {height} px. Open it with "
        "`vitdemo.load(folder)` or `--model folder`.",
        f"## Data\n\n{data}",
        f"## Terms\n\n{terms}",
        f"## Command\n\n```sh\n{command}\n```" if command else "",
        "## Scores",
        *scores,
        "![Loss and accuracy by epoch](curves.png)",
    ]
    with atomic(folder / CARD) as draft:
        draft.write_text("\n\n".join(filter(None, sections)) + "\n", encoding="utf-8")
    save(training_curves(config.history), folder / "curves.png")
