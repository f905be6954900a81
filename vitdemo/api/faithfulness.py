"""What the `faithfulness` command runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

from vitdemo.api.inputs import AnyData, AnyModel, ModelKeywords, any_set, model_for_set
from vitdemo.api.record import data_name
from vitdemo.api.results import Result, about, of_split, text_table
from vitdemo.data.reader import skip_warnings
from vitdemo.evaluation.faithfulness import MethodScores, score_methods
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.methods import method_names, usable_methods
from vitdemo.notices import announce
from vitdemo.progress import with_progress_bar


@dataclass(frozen=True)
class Faithfulness(Result):
    count: int
    split: str | None
    skipped: int
    skipped_files: tuple[str, ...]
    methods: dict[str, MethodScores]

    def __str__(self) -> str:
        rows = (
            (name, f"{s.deletion_auc:.3f}", f"{s.insertion_auc:.3f}", f"{s.seconds:.2f}")
            for name, s in self.methods.items()
        )
        lead = f"{self.model} on {self.count} images{of_split(self.split)}."
        lead += " Low deletion and high insertion are good."
        return f"{lead}\n{text_table(('method', 'deletion', 'insertion', 'seconds'), rows)}"


def faithfulness(
    model: AnyModel,
    data: AnyData,
    *,
    methods: str | Sequence[str] = (),
    split: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> Faithfulness:
    """Deletion and insertion scores beside a random map's, by default of the quick methods."""
    images = any_set(data, split, limit, seed)
    loaded = model_for_set(model, "classifier", keywords, images)
    quick = [name for name in usable_methods(loaded) if METHODS[name].is_quick]
    methods = method_names(methods) or quick
    work = score_methods(loaded, images, [name for name in methods if name != "random"], seed=seed)
    found = with_progress_bar(work, loaded.name, lambda so_far: so_far.count / len(images))
    notices = [*skip_warnings(found.skipped), *images.notices]
    announce(notices)
    return Faithfulness(
        count=found.count,
        split=images.split,
        skipped=len(found.skipped),
        skipped_files=found.skipped,
        methods=found.methods,
        **about(
            loaded,
            *notices,
            data=data_name(data),
            split=images.split,
            limit=limit,
            seed=seed,
            methods=methods,
        ),
    )
