"""`compare`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from vitdemo.api.cache import cached_attack
from vitdemo.api.inputs import AnyData, AnyModel, ModelKeywords, any_set, model_for_set
from vitdemo.api.record import data_name
from vitdemo.api.results import Result, about, of_split, text_table
from vitdemo.data.labelled import LabelledSet
from vitdemo.data.reader import skip_warnings
from vitdemo.evaluation.classifier import predict, scores_of, warnings_of
from vitdemo.evaluation.comparison import ClassChange, Paired, evidence, paired, verdict
from vitdemo.models.base import ImageModel
from vitdemo.models.files.weights import SUFFIXES
from vitdemo.notices import announce
from vitdemo.progress import with_progress_bar

PRINTED_CLASSES = 20


@dataclass(frozen=True)
class Comparison(Paired, Result):
    suffixes = (".json", ".csv", ".html")
    split: str | None
    skipped: int
    skipped_files: tuple[str, ...]
    seen_in_training: tuple[int | None, ...]  # None for a model with no record of that
    loaded: tuple[ImageModel, ...] = field(repr=False, kw_only=True)
    data: LabelledSet = field(repr=False, kw_only=True)

    def __str__(self) -> str:
        listed = (ClassChange("all", self.count, self.accuracy), *self.per_class[:PRINTED_CLASSES])
        rows = ((c.label, c.count, *(f"{share:.1%}" for share in c.accuracy)) for c in listed)
        table = text_table(("class", "images", *self.models), rows)
        return f"{self.count:,} images{of_split(self.split)}. {verdict(self)}\n\n{table}"

    def _table(self) -> Iterable[Iterable[object]]:
        yield "file", "label", "first", "second", "right"
        for each in self.differing:
            yield each.file, each.label, *each.predicted, ("first", "second")[each.right]

    def _message(self) -> object:
        from vitdemo.views import comparison

        work = evidence(self.loaded, self.data, self, cached_attack)
        found = with_progress_bar(work, "Maps and robustness", lambda so_far: so_far.done)
        return comparison.Comparison.of(self, found, self.warnings)


def compare(
    first: AnyModel,
    second: AnyModel,
    data: AnyData,
    *,
    out: str | Path | None = None,
    split: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> Comparison:
    """Whether the second classifier is better, from one pass of each over the same images.

    Its page, which takes longer, also has maps and robustness. The keywords are for both models.
    """
    if out:
        Comparison.check_path(out, [first, second, data, keywords.get("labels")])
    images, both = any_set(data, split, limit, seed), (first, second)
    is_file = [str(model).lower().endswith(SUFFIXES) for model in both]
    models, rows, warnings = [], [], []
    for given, takes_arch in zip(both, is_file, strict=True):
        own = keywords if takes_arch or not any(is_file) else keywords | {"arch": None}
        model = model_for_set(given, "classifier", own, images)
        found = with_progress_bar(
            predict(model, images), model.name, lambda so: len(so.rows) / len(images)
        )
        _, skipped = scores_of([found])
        models.append(model)
        rows.append(found.rows)
        warnings += [each.of(model.name) for each in warnings_of(model, images, found.rows)]
    seen = (
        None if m.trained_on is None else sum(r.seen for r in own_rows)
        for m, own_rows in zip(models, rows, strict=True)
    )
    result = Comparison(
        split=images.split,
        skipped=len(skipped),
        skipped_files=skipped,
        seen_in_training=tuple(seen),
        loaded=tuple(models),
        data=images,
        **vars(paired(models, images, *rows))
        | about(
            models[0],
            *skip_warnings(skipped),
            *warnings,
            data=data_name(data),
            split=images.split,
            limit=limit,
            seed=seed,
        ),
    )
    announce(result.notices, said=models[0].notices)
    if out:
        result.save(out)
    return result
