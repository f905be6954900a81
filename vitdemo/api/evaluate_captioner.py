"""`evaluate` for a captioner, and `score-captions` for captions in a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import vitdemo
from vitdemo.api.inputs import AnyData, AnyModel, ModelKeywords, any_model, check_limit
from vitdemo.api.models import as_captioner
from vitdemo.api.processes import Processes
from vitdemo.api.results import OnSet, about, as_json, left_out, text_table
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.metrics import CorpusScores
from vitdemo.data.captioned import CaptionedSet, holds_captions, open_captions
from vitdemo.data.reader import skip_warnings
from vitdemo.errors import InputError
from vitdemo.evaluation import captioner
from vitdemo.models.captioner import Captioner
from vitdemo.notices import announce, warnings_among
from vitdemo.progress import with_progress_bar


@dataclass(frozen=True)
class CaptionEvaluation(CorpusScores, OnSet):
    seen_in_training: int | None  # None if the model holds no record of its training images
    unseen: CorpusScores | None  # the scores without those, if there are both kinds

    def __str__(self) -> str:
        seen = "Whether it saw any of them in training is unknown."
        if self.seen_in_training is not None:
            seen = f"Seen in training: {self.seen_in_training:,}."
        lines = [self.headline(self.count), caption_table(self), seen]
        if self.unseen:
            lines += ["Without them:", caption_table(self.unseen)]
        return "\n".join(lines)


def is_for_captions(model: AnyModel, data: AnyData, keywords: ModelKeywords) -> bool:
    """With no model, the set decides."""
    if model is None:
        return isinstance(data, str | Path) and holds_captions(data)
    is_name = isinstance(model, str | Path)
    return isinstance(any_model(model, "captioner", keywords) if is_name else model, Captioner)


def captioned_set(data: AnyData, split: str | None, limit: int | None, seed: int) -> CaptionedSet:
    if not isinstance(data, str | Path):
        raise InputError("A captioner is scored on a caption file, or on a folder with one.")
    check_limit(limit)
    return open_captions(data, split).sample(limit, seed=seed)


def caption_all(
    model: Captioner, data: CaptionedSet, settings: BeamSettings
) -> captioner.CaptionRows:
    work = captioner.caption_set(model, data, settings)
    return with_progress_bar(work, model.name, lambda so_far: len(so_far.rows) / max(1, len(data)))


def evaluate_captioner(
    model: AnyModel,
    data: AnyData,
    settings: BeamSettings,
    keywords: ModelKeywords,
    processes: Processes,
    *,
    split: str | None,
    limit: int | None,
    seed: int,
) -> CaptionEvaluation:
    images = captioned_set(data, split, limit, seed)
    loaded = as_captioner(any_model(model, "captioner", keywords))
    announce(loaded.notices)
    own = caption_all(loaded, processes.share_of(images), settings)
    found = captioner.joined(processes.gather(own))
    per_image = captioner.per_image(found.rows)
    notices = [
        *skip_warnings(found.skipped),
        *images.notices,
        *per_image.notices(),
        *captioner.seen_warnings(found.rows),
    ]
    announce(notices)
    record = {"data": data, "split": images.split, "limit": limit, "seed": seed, **vars(settings)}
    seen = sum(row.seen for row in found.rows)
    return CaptionEvaluation(
        seen_in_training=None if loaded.trained_on is None else seen,
        unseen=captioner.unseen_scores(found.rows, seed),
        **vars(per_image.with_intervals(seed)),
        **left_out(images.split, found.skipped),
        **about(loaded, *notices, inputs=[images], **record),
    )


def score_caption_files(
    predictions: Path, references: Path, seed: int
) -> tuple[dict[str, Any], str]:
    """The command's JSON and its text. No model takes part, so this is no `Result`."""
    found, notices = captioner.rows_in_files(predictions, references)
    per_image = captioner.per_image(found.rows)
    scores = per_image.with_intervals(seed)
    notices += per_image.notices()
    announce(notices)
    facts = {
        **vars(scores),
        **left_out(None, found.skipped),
        "notices": notices,
        "warnings": warnings_among(notices),
        "record": {
            "version": vitdemo.__version__,
            "predictions": str(predictions),
            "data": str(references),
            "split": None,
            "seed": seed,
        },
    }
    return as_json(facts), f"{scores.count:,} images\n{caption_table(scores)}"


def caption_table(scores: CorpusScores) -> str:
    def cell(value: float | None, low: float | None = None, high: float | None = None) -> str:
        if value is None:
            return "-"
        return f"{value:.3f}" if low is None else f"{value:.3f} ({low:.3f} to {high:.3f})"

    cells = {
        "BLEU-1": cell(scores.bleu_1),
        "BLEU-2": cell(scores.bleu_2),
        "BLEU-3": cell(scores.bleu_3),
        "BLEU-4": cell(scores.bleu_4, scores.bleu_4_low, scores.bleu_4_high),
        "ROUGE-L": cell(scores.rouge_l),
        "CIDEr-D": cell(scores.cider, scores.cider_low, scores.cider_high),
    }
    return text_table(list(cells), [list(cells.values())])
