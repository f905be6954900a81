"""The card and the training curves that lie beside a checkpoint's weights."""

from pathlib import Path

from vitdemo.evaluation.figures import save, training_curves
from vitdemo.models.files.checkpoint import CARD, Checkpoint
from vitdemo.models.trained_captioner import CaptionerCheckpoint
from vitdemo.storage import atomic

OWN_TERMS = "These weights follow the terms of their training data, and of their base if any."


def write_card(
    folder: Path,
    config: Checkpoint | CaptionerCheckpoint,
    *,
    data: str,
    command: str,
    terms: str = OWN_TERMS,
    title: str | None = None,
) -> None:
    what, scores = _classifier(config) if isinstance(config, Checkpoint) else _captioner(config)
    last = config.history[-1]
    measure = "accuracy" if isinstance(config, Checkpoint) else "next-word accuracy"
    sections = [
        f"# {title or folder.resolve().name}",
        f"{what}. Open it with `vitdemo.load(folder)` or `--model folder`.",
        f"## Data\n\n{data}",
        f"## Terms\n\n{terms}",
        f"## Command\n\n```sh\n{command}\n```" if command else "",
        "## Scores",
        f"Validation, after epoch {last['epoch']}: {measure} {last['val_accuracy']:.1%}, "
        f"loss {last['val_loss']:.3f}.",
        scores.format_map(config.scores) if config.scores else "",
        "![Loss and accuracy by epoch](curves.png)",
    ]
    with atomic(folder / CARD) as draft:
        draft.write_text(
            "\n\n".join(filter(None, sections)) + "\n", encoding="utf-8", errors="replace"
        )
    save(training_curves(config.history), folder / "curves.png")


def _classifier(config: Checkpoint) -> tuple[str, str]:
    kinds = {"vit": "A vision transformer", "cnn": "A six-layer CNN"}
    what = kinds.get(config.architecture, f"`{config.base}`, fine-tuned")
    height, width = config.preprocess.size
    return f"{what}: {len(config.labels)} classes, {width} x {height} px", (
        "Test, {count:,} images: accuracy {accuracy:.1%} ({low:.1%} to {high:.1%}), "
        "macro-F1 {macro_f1:.3f}, loss {loss:.3f}."
    )


def _captioner(config: CaptionerCheckpoint) -> tuple[str, str]:
    decoder = "an LSTM" if config.decoder.kind == "lstm" else "a Transformer"
    return f"A captioner: `{config.base}` and {decoder} with {len(config.vocabulary):,} words", (
        "Test, {count:,} images: BLEU-1 {bleu_1:.3f}, BLEU-4 {bleu_4:.3f}, ROUGE-L {rouge_l:.3f}, "
        "CIDEr-D {cider:.3f}."
    )
