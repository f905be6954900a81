"""`evaluate`, for a classifier or a captioner."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from vitdemo.api.caption import beam_settings
from vitdemo.api.inputs import AnyData, AnyModel, ModelKeywords, any_model, any_set, model_for_set
from vitdemo.api.models import as_captioner
from vitdemo.api.processes import Processes
from vitdemo.api.record import data_name
from vitdemo.api.results import Result, about, of_split, text_table
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.metrics import CaptionScores
from vitdemo.data.captioned import holds_captions, open_captions
from vitdemo.data.reader import skip_warnings
from vitdemo.errors import InputError
from vitdemo.evaluation import captioner, classifier
from vitdemo.evaluation.findings import Row
from vitdemo.evaluation.metrics import Scores, Share
from vitdemo.evaluation.seen import seen_text, unseen_share
from vitdemo.models.captioner import Captioner
from vitdemo.notices import announce
from vitdemo.progress import with_progress_bar

PRINTED_CLASSES = 20


@dataclass(frozen=True)
class _OnSet(Result):
    split: str | None
    skipped: int
    skipped_files: tuple[str, ...]

    def _about(self, count: int) -> str:
        return f"{self.model} on {count:,} images{of_split(self.split)}"


@dataclass(frozen=True)
class Evaluation(Scores, _OnSet):
    suffixes = (".json", ".csv", ".html")
    seen_in_training: int | None  # None if the model holds no record of its training images
    unseen: Share | None  # the accuracy without those, if there are both kinds

    def __str__(self) -> str:
        headline = (
            f"{self._about(self.count)}\n"
            f"Accuracy {self.accuracy:.1%} ({self.low:.1%} to {self.high:.1%}), "
            f"macro-F1 {self.macro_f1:.3f}, loss {self.loss:.3f}\n"
            f"{seen_text(self.seen_in_training, self.unseen)}"
        )
        if len(self.per_class) > PRINTED_CLASSES:
            return f"{headline}\n\nThe JSON has each class's figures and the confusion matrix."
        names = [f"{each.index} {each.label}" for each in self.per_class]
        rows = (
            (name, c.count, f"{c.precision:.3f}", f"{c.recall:.3f}", f"{c.f1:.3f}")
            for name, c in zip(names, self.per_class, strict=True)
        )
        counts = ((name, *row) for name, row in zip(names, self.confusion, strict=True))
        classes = text_table(("class", "images", "precision", "recall", "F1"), rows)
        confusion = text_table(
            ("true \\ predicted", *(str(c.index) for c in self.per_class)), counts
        )
        return f"{headline}\n\n{classes}\n\n{confusion}"

    def _table(self) -> Iterable[Iterable[object]]:
        return [vars(self.per_class[0]), *(vars(each).values() for each in self.per_class)]

    def _message(self) -> object:
        from vitdemo.views import evaluation

        scores = Scores(*(vars(self)[name] for name in Scores.__annotations__))
        return evaluation.Evaluation(self.model, scores, self.notices)


@dataclass(frozen=True)
class CaptionEvaluation(CaptionScores, _OnSet):
    def __str__(self) -> str:
        return f"{self._about(self.count)}\n{caption_table(self)}"


def evaluate(
    model: AnyModel,
    data: AnyData,
    *,
    split: str | None = None,
    limit: int | None = None,
    beams: int = 3,
    length_penalty: float = 1.0,
    no_repeat: int = 0,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> Evaluation | CaptionEvaluation:
    """A classifier's scores on labelled images, or a captioner's on captioned ones."""
    processes = Processes(keywords)
    if _is_for_captions(model, data, keywords):
        if not isinstance(data, str | Path):
            raise InputError("A captioner is scored on a caption file, or on a folder with one.")
        settings = beam_settings(beams, length_penalty, no_repeat)
        return _of_captioner(model, data, split, limit, seed, settings, keywords, processes)

    images = any_set(data, split, limit, seed)
    loaded, own = model_for_set(model, "classifier", keywords, images), processes.share_of(images)
    mine = with_progress_bar(
        classifier.predict(loaded, own), loaded.name, lambda so: len(so.rows) / max(1, len(own))
    )
    shares = processes.gather(mine)
    (scores, skipped), rows = classifier.scores_of(shares), [r for s in shares for r in s.rows]
    warnings = skip_warnings(skipped) + classifier.warnings_of(loaded, images, rows)
    seen = seen_facts(rows, known=loaded.trained_on is not None)
    announce(warnings)
    facts = about(
        loaded, *warnings, data=data_name(data), split=images.split, limit=limit, seed=seed
    )
    return Evaluation(**vars(scores) | seen | _left_out(images.split, skipped) | facts)


def seen_facts(rows: Sequence[Row], *, known: bool) -> dict[str, Any]:
    count = sum(row.seen for row in rows) if known else None
    return {"seen_in_training": count, "unseen": unseen_share(rows)}


def _is_for_captions(model: AnyModel, data: AnyData, keywords: ModelKeywords) -> bool:
    if model is None:
        return isinstance(data, str | Path) and holds_captions(data)
    is_name = isinstance(model, str | Path)
    return isinstance(any_model(model, "captioner", keywords) if is_name else model, Captioner)


def _of_captioner(
    model: AnyModel,
    data: str | Path,
    split: str | None,
    limit: int | None,
    seed: int,
    settings: BeamSettings,
    keywords: ModelKeywords,
    processes: Processes,
) -> CaptionEvaluation:
    own = processes.share_of(open_captions(data, split).sample(limit, seed=seed))
    loaded = as_captioner(any_model(model, "captioner", keywords))
    announce(loaded.notices)
    work = captioner.caption_set(loaded, own, settings)
    mine = with_progress_bar(work, loaded.name, lambda so: len(so.rows) / max(1, len(own)))
    scores, skipped = captioner.scores_of(processes.gather(mine))
    warnings = skip_warnings(skipped) + scores.reasons_withheld()
    announce(warnings)
    facts = about(
        loaded,
        *warnings,
        data=data_name(data),
        split=own.split,
        limit=limit,
        seed=seed,
        **vars(settings),
    )
    return CaptionEvaluation(**vars(scores) | _left_out(own.split, skipped) | facts)


def _left_out(split: str | None, skipped: tuple[str, ...]) -> dict[str, Any]:
    return {"split": split, "skipped": len(skipped), "skipped_files": skipped}


def caption_table(s: CaptionScores) -> str:
    names = ("BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "ROUGE-L", "CIDEr-D")
    values = (s.bleu_1, s.bleu_2, s.bleu_3, s.bleu_4, s.rouge_l, s.cider)
    return text_table(names, [["-" if value is None else f"{value:.3f}" for value in values]])
