"""A model's card: beside a checkpoint's weights, and for a model that is converted."""

import json
import re
import time
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from vitdemo.evaluation.figures import save, training_curves
from vitdemo.models.base import ImageModel
from vitdemo.models.catalog import CATALOG
from vitdemo.models.files import checkpoint
from vitdemo.models.files.checkpoint import CARD, CURVES, Checkpoint
from vitdemo.models.loading import loadable
from vitdemo.models.trained_captioner import CaptionerCheckpoint
from vitdemo.storage import write_bytes

OWN_TERMS = "These weights follow the terms of their training data."
# As their makers' cards on the Hub state.
APACHE = ("dinov2-s", "dinov2-s-reg", "vit-b16", "vit-s16", "resnet18", "resnet50", "siglip-b16")
REDRAW_SECONDS = 20
MOST_LABELS = 100  # that a card lists


def write_card(
    folder: Path,
    config: Checkpoint | CaptionerCheckpoint,
    *,
    data: str,
    command: str,
    terms: str = OWN_TERMS,
    title: str | None = None,
    notes: Iterable[object] = (),
) -> None:
    """The base's terms are added to `terms`. `notes` are further paragraphs of scores."""
    what, scores = _classifier(config) if isinstance(config, Checkpoint) else _captioner(config)
    last = config.history[-1]
    measure = "accuracy" if isinstance(config, Checkpoint) else "next-word accuracy"
    terms = f"{terms} {_base_terms(config.base)}".strip()
    epoch = f"epoch {last['epoch']}"
    unfinished = len(config.history) < (config.planned_epochs or 0)
    if unfinished:
        epoch += f" of {config.planned_epochs}, so unfinished"
    sections = [
        f"# {title or folder.resolve().name}",
        f"{what}. Open it with `vitdemo.load(folder)` or `--model folder`.",
        f"## Data\n\n{data}",
        f"## Terms\n\n{terms}",
        f"## Command\n\n```sh\n{command}\n```" if command else "",
        "## Scores",
        f"Validation, after {epoch}: {measure} {last['val_accuracy']:.1%}, "
        f"loss {last['val_loss']:.3f}.",
        scores.format_map(config.scores) if config.scores else "",
        *map(str, notes),
        f"![Loss and accuracy by epoch]({CURVES})",
    ]
    write_bytes(folder / CARD, _joined(sections).encode(errors="replace"))
    # Drawing can take longer than an epoch of a small set does.
    curves = folder / CURVES
    is_recent = curves.exists() and time.time() - curves.stat().st_mtime < REDRAW_SECONDS
    if not (unfinished and is_recent):
        save(training_curves(config.history), curves)


def converted_card(model: ImageModel, how_to_open: str) -> str:
    """It leaves out the training command, which may hold the paths of its owner's machine."""
    folder = _checkpoint_folder(model.source)
    own = sections_of(folder) if folder else {}
    terms = own.get("Terms", "") if folder else _published_terms(model.source)
    config = checkpoint.read_config(folder, Checkpoint) if folder else None
    base_terms = _base_terms(config.base) if config else ""
    if base_terms not in terms:
        terms = f"{terms} {base_terms}"
    scores = re.sub(r"!\[.*\]\(.*\)", "", own.get("Scores", "")).strip()
    labels = json.dumps(model.labels, ensure_ascii=False, indent=1)
    return _joined(
        [
            f"# {short_name(model.name)}",
            f"An image classifier with {len(model.labels):,} classes, converted by vitdemo.",
            f"## Use\n\n{how_to_open}",
            f"## Input\n\nIt was set up for {model.preprocess}.",
            f"## Labels\n\n```json\n{labels}\n```" if len(model.labels) <= MOST_LABELS else "",
            f"## Data\n\n{own['Data']}" if "Data" in own else "",
            f"## Scores\n\n{scores}" if scores else "",
            f"## Terms\n\n{terms.strip() or OWN_TERMS}",
        ]
    )


def short_name(name: str) -> str:
    """A model's name without the folders above it."""
    is_path = PureWindowsPath(name).anchor or Path(name).expanduser().exists()
    return Path(name).expanduser().resolve().name if is_path else name


def _base_terms(base: str | None) -> str:
    if not base:
        return ""
    folder = _checkpoint_folder(loadable(base))
    terms = sections_of(folder).get("Terms", OWN_TERMS) if folder else _published_terms(base)
    return f"Its base is `{short_name(base)}`. {terms}"


def _published_terms(name: str | None) -> str:
    if name in CATALOG:
        licence = "the Apache 2.0 licence" if name in APACHE else "the terms on its card"
        return f"`{CATALOG[name].source}` is published on the Hugging Face Hub under {licence}."
    return "The terms under which its weights were published still hold."


def _checkpoint_folder(name: str | None) -> Path | None:
    if name is None:
        return None
    folder = Path(CATALOG[name].source if name in CATALOG else name).expanduser()
    return folder if checkpoint.kind_of(folder) else None


def sections_of(folder: Path) -> dict[str, str]:
    """The text under each heading of a checkpoint's card, which its owner may have edited."""
    file = folder / CARD
    text = file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
    parts = (part.partition("\n") for part in re.split(r"^## ", text, flags=re.MULTILINE)[1:])
    return {heading.strip(): body.strip() for heading, _, body in parts}


def _joined(sections: Iterable[str]) -> str:
    return "\n\n".join(filter(None, sections)) + "\n"


def _classifier(config: Checkpoint) -> tuple[str, str]:
    kinds = {"vit": "A vision transformer", "cnn": "A six-layer CNN"}
    what = kinds.get(config.architecture) or f"`{short_name(config.base or '')}`, fine-tuned"
    height, width = config.preprocess.size
    return f"{what}: {len(config.labels)} classes, {width} x {height} px", (
        "Test, {count:,} images: accuracy {accuracy:.1%} ({low:.1%} to {high:.1%}), "
        "macro-F1 {macro_f1:.3f}, loss {loss:.3f}."
    )


def _captioner(config: CaptionerCheckpoint) -> tuple[str, str]:
    decoder = "an LSTM" if config.decoder.kind == "lstm" else "a Transformer"
    encoder = short_name(config.base)
    return f"A captioner: `{encoder}` and {decoder} with {len(config.vocabulary):,} words", (
        "Test, {count:,} images: BLEU-1 {bleu_1:.3f}, BLEU-4 {bleu_4:.3f}, ROUGE-L {rouge_l:.3f}, "
        "CIDEr-D {cider:.3f}."
    )
