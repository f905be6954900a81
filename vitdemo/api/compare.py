"""`compare`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

from vitdemo.api.cache import cached_attack
from vitdemo.api.caption import beam_settings
from vitdemo.api.compare_captioners import CaptionComparison, compare_captioners
from vitdemo.api.evaluate import predict_all
from vitdemo.api.evaluate_captioner import is_for_captions
from vitdemo.api.inputs import (
    AnyData,
    AnyModel,
    ModelKeywords,
    any_model,
    any_set,
    check_limit,
    model_for_set,
)
from vitdemo.api.models import as_captioner
from vitdemo.api.record import data_name
from vitdemo.api.results import OnSet, about_pair, left_out, of_split, text_table
from vitdemo.data.labelled import LabelledSet
from vitdemo.data.reader import nothing_readable, skip_warnings
from vitdemo.errors import InputError
from vitdemo.evaluation.classifier import model_warnings
from vitdemo.evaluation.comparison import ClassChange, Evidence, Paired, evidence, paired, verdict
from vitdemo.evaluation.runs import distinct_names
from vitdemo.evaluation.set_classes import shared_classes
from vitdemo.models.base import ImageModel
from vitdemo.models.files.weights import SUFFIXES
from vitdemo.notices import announce
from vitdemo.progress import with_progress_bar
from vitdemo.storage import claims

PRINTED_CLASSES = 20

Side = tuple[AnyModel, ModelKeywords]


@dataclass(frozen=True)
class Comparison(Paired, OnSet):
    suffixes = (".json", ".csv", ".html")
    seen_in_training: tuple[int | None, ...]  # None for a model with no record of that
    unknown_classes: tuple[str, ...]  # left out, since one of the models lacks them
    loaded: tuple[ImageModel, ...] = field(repr=False, kw_only=True)
    data: LabelledSet = field(repr=False, kw_only=True)
    evidence: Evidence | None = field(default=None, repr=False, kw_only=True)

    def __str__(self) -> str:
        listed = (ClassChange("all", self.count, self.accuracy), *self.per_class[:PRINTED_CLASSES])
        rows = ((c.label, c.count, *(f"{share:.1%}" for share in c.accuracy)) for c in listed)
        table = text_table(("class", "images", *self.models), rows)
        shared = ", in the classes that both know" if self.unknown_classes else ""
        return f"{self.count:,} images{of_split(self.split)}{shared}. {verdict(self)}\n\n{table}"

    def with_evidence(self) -> "Comparison":
        """With the maps and robustness curves of its page, and the notices of those attacks."""
        if self.evidence:
            return self
        work = evidence(self.loaded, self.data, self, cached_attack, seed=self.record["seed"])
        found = with_progress_bar(work, "Maps and robustness", lambda so_far: so_far.done)
        announce(found.notices)
        return replace(self, evidence=found, notices=self.notices + found.notices)

    def _table(self) -> Iterable[Iterable[object]]:
        yield "file", "label", "first", "second", "right"
        for each in self.differing:
            yield each.file, each.label, *each.predicted, ("first", "second")[each.right]

    def _message(self) -> object:
        from vitdemo.views import comparison

        whole = self.with_evidence()
        assert whole.evidence
        return comparison.Comparison.of(self, whole.evidence, self.notices)


@claims("out")
def compare(
    first: AnyModel,
    second: AnyModel,
    data: AnyData,
    *,
    out: str | Path | None = None,
    split: str | None = None,
    limit: int | None = None,
    beams: int = 3,
    length_penalty: float = 1.0,
    no_repeat: int = 0,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> Comparison | CaptionComparison:
    """Which of two classifiers or captioners is better, from one pass of each over the same images.

    A page overlays their training curves. For classifiers it adds maps and robustness, which take
    longer. The keywords are for both models.
    """
    if out:
        Comparison.check_path(out, [first, second, data, keywords.get("labels")])
    sides = _sides(first, second, keywords)
    result: Comparison | CaptionComparison
    if _are_captioners(sides, data):
        models = [as_captioner(any_model(model, "captioner", own)) for model, own in sides]
        settings = beam_settings(beams, length_penalty, no_repeat)
        result = compare_captioners(models, data, settings, split=split, limit=limit, seed=seed)
    else:
        result = _of_classifiers(sides, data, out, split=split, limit=limit, seed=seed)
    if out:
        result.save(out)
    return result


def _sides(first: AnyModel, second: AnyModel, keywords: ModelKeywords) -> list[Side]:
    """Where only one is a file of weights, `arch` is for that one."""
    is_file = [str(model).lower().endswith(SUFFIXES) for model in (first, second)]
    return [
        (model, keywords if takes_arch or not any(is_file) else keywords | {"arch": None})
        for model, takes_arch in zip((first, second), is_file, strict=True)
    ]


def _are_captioners(sides: Sequence[Side], data: AnyData) -> bool:
    named = [side for side in sides if side[0] is not None] or sides
    kinds = [is_for_captions(model, data, own) for model, own in named]
    if len(set(kinds)) > 1:
        which = "first" if kinds[0] else "second"
        raise InputError(f"Only the {which} model is a captioner. Give two, or two classifiers.")
    return kinds[0]


def _of_classifiers(
    sides: Sequence[Side],
    data: AnyData,
    out: str | Path | None,
    *,
    split: str | None,
    limit: int | None,
    seed: int,
) -> Comparison:
    check_limit(limit)
    whole = any_set(data, split, None, seed)
    if out:
        Comparison.check_path(out, [whole])
    models = [model_for_set(model, "classifier", own, whole) for model, own in sides]
    images = shared_classes(whole, *models).sample(limit, seed=seed)
    first, second = (predict_all(model, images) for model in models)
    if not first.rows:
        raise nothing_readable(first.skipped)

    names, seen = distinct_names(models), []
    notices = [*skip_warnings(first.skipped), *images.notices]
    for name, model, found in zip(names, models, (first, second), strict=True):
        notices += [notice.of(name) for notice in model_warnings(model, images, found.rows)]
        seen.append(None if model.trained_on is None else sum(row.seen for row in found.rows))
    announce(notices)
    record = {"data": data_name(data), "split": images.split, "limit": limit, "seed": seed}
    result = Comparison(
        seen_in_training=tuple(seen),
        unknown_classes=images.unknown_classes,
        loaded=tuple(models),
        data=images,
        **vars(paired(models, images, first.rows, second.rows)),
        **left_out(images.split, first.skipped),
        **about_pair(models, *notices, inputs=[images, sides[0][1].get("labels")], **record),
    )
    is_page = out and Path(out).suffix.lower() == ".html"
    return result.with_evidence() if is_page else result
