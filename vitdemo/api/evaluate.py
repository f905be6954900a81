"""`evaluate`, for a classifier or a captioner."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack

from vitdemo.api.caption import beam_settings
from vitdemo.api.evaluate_captioner import CaptionEvaluation, evaluate_captioner, is_for_captions
from vitdemo.api.inputs import AnyData, AnyModel, ModelKeywords, any_set, check_limit, model_for_set
from vitdemo.api.processes import Processes
from vitdemo.api.record import data_name
from vitdemo.api.results import OnSet, about, left_out, text_table
from vitdemo.data.labelled import LabelledSet
from vitdemo.data.reader import skip_warnings
from vitdemo.evaluation.classifier import PredictedRows, predict, scores_of, warnings_of
from vitdemo.evaluation.findings import Row
from vitdemo.evaluation.metrics import Scores, Share
from vitdemo.evaluation.seen import seen_text, unseen_share
from vitdemo.evaluation.set_classes import shared_classes
from vitdemo.evaluation.shift import unfamiliar_count
from vitdemo.models.base import ImageModel
from vitdemo.notices import announce
from vitdemo.progress import with_progress_bar

PRINTED_CLASSES = 20


@dataclass(frozen=True)
class Evaluation(Scores, OnSet):
    suffixes = (".json", ".csv", ".html")
    seen_in_training: int | None  # None if the model holds no record of its training images
    unseen: Share | None  # the accuracy without those, if there are both kinds
    unfamiliar: int | None  # the images that are unlike its training ones, if it can tell
    unknown_classes: tuple[str, ...] = field(default=(), kw_only=True)  # the model lacks them

    def __str__(self) -> str:
        shared = ", in the classes that it knows" if self.unknown_classes else ""
        headline = (
            f"{self.headline(self.count)}{shared}\n"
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
    if is_for_captions(model, data, keywords):
        settings = beam_settings(beams, length_penalty, no_repeat)
        return evaluate_captioner(
            model, data, settings, keywords, processes, split=split, limit=limit, seed=seed
        )

    check_limit(limit)
    whole = any_set(data, split, None, seed)
    loaded = model_for_set(model, "classifier", keywords, whole)
    images = shared_classes(whole, loaded).sample(limit, seed=seed)
    shares = processes.gather(predict_all(loaded, processes.share_of(images)))
    scores, skipped = scores_of(shares)
    rows = [row for share in shares for row in share.rows]
    notices = skip_warnings(skipped) + warnings_of(loaded, images, rows)
    announce(notices)
    record = {"data": data_name(data), "split": images.split, "limit": limit, "seed": seed}
    return Evaluation(
        unknown_classes=images.unknown_classes,
        **vars(scores),
        **seen_facts(rows, known=loaded.trained_on is not None),
        **left_out(images.split, skipped),
        **about(loaded, *notices, inputs=[images, keywords.get("labels")], **record),
    )


def predict_all(model: ImageModel, data: LabelledSet) -> PredictedRows:
    work = predict(model, data)
    return with_progress_bar(work, model.name, lambda so_far: len(so_far.rows) / max(1, len(data)))


def seen_facts(rows: Sequence[Row], *, known: bool) -> dict[str, Any]:
    """How the images stand to those that the model was trained on."""
    return {
        "seen_in_training": sum(row.seen for row in rows) if known else None,
        "unseen": unseen_share(rows),
        "unfamiliar": unfamiliar_count(rows),
    }
