"""`compare`, for two captioners."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from vitdemo.api.evaluate_captioner import caption_all, captioned_set
from vitdemo.api.inputs import AnyData
from vitdemo.api.results import OnSet, about_pair, left_out, of_split, text_table
from vitdemo.captioning.beam import BeamSettings
from vitdemo.data.captioned import CaptionedSet
from vitdemo.data.reader import skip_warnings
from vitdemo.evaluation import captioner
from vitdemo.evaluation.caption_comparison import PairedCaptions, paired_captions, verdict
from vitdemo.evaluation.runs import distinct_names
from vitdemo.models.captioner import Captioner
from vitdemo.notices import announce


@dataclass(frozen=True)
class CaptionComparison(PairedCaptions, OnSet):
    suffixes = (".json", ".csv", ".html")
    seen_in_training: tuple[int | None, ...]  # None for a model with no record of that
    data: CaptionedSet = field(repr=False, kw_only=True)

    def __str__(self) -> str:
        rows = [
            (
                name,
                f"{score.first:.3f}",
                f"{score.second:.3f}",
                f"{score.difference:+.3f} ({score.low:+.3f} to {score.high:+.3f})",
            )
            for name, score in (("BLEU-4", self.bleu_4), ("CIDEr-D", self.cider))
        ]
        table = text_table(("score", *self.models, "second less first (95% interval)"), rows)
        return f"{self.count:,} images{of_split(self.split)}. {verdict(self)}\n\n{table}"

    def _table(self) -> Iterable[Iterable[object]]:
        yield "file", "first", "second", "first_cider", "second_cider", "reference"
        for each in self.differing:
            yield each.file, *each.captions, *each.cider, each.reference

    def _message(self) -> object:
        from vitdemo.views import caption_comparison

        return caption_comparison.CaptionComparison.of(self, self.data, self.notices)


def compare_captioners(
    models: Sequence[Captioner],
    data: AnyData,
    settings: BeamSettings,
    *,
    split: str | None,
    limit: int | None,
    seed: int,
) -> CaptionComparison:
    images, names = captioned_set(data, split, limit, seed), distinct_names(models)
    first, second = (captioner.joined([caption_all(m, images, settings)]) for m in models)
    notices = [*skip_warnings(first.skipped), *images.notices]
    notices += captioner.per_image(first.rows).notices()
    seen = []
    for name, model, found in zip(names, models, (first, second), strict=True):
        notices += [notice.of(name) for notice in captioner.seen_warnings(found.rows)]
        seen.append(None if model.trained_on is None else sum(row.seen for row in found.rows))
    record = {"data": data, "split": images.split, "limit": limit, "seed": seed, **vars(settings)}
    result = CaptionComparison(
        seen_in_training=tuple(seen),
        data=images,
        **vars(paired_captions(models, first.rows, second.rows, seed)),
        **left_out(images.split, first.skipped),
        **about_pair(models, *notices, inputs=[images], **record),
    )
    announce(result.notices)
    return result
