"""Two captioners on one set: which is better, and the captions on which they differ most."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Self

from PIL import Image, ImageOps

from vitdemo.data.captioned import CaptionedSet
from vitdemo.evaluation.caption_comparison import PairedCaptions, PairedScore, TwoCaptions, verdict
from vitdemo.evaluation.runs import History

PICTURED = 6
THUMBNAIL = (160, 160)


@dataclass(frozen=True)
class PicturedCaptions:
    image: TwoCaptions
    thumbnail: Image.Image


@dataclass(frozen=True)
class CaptionComparison:
    models: tuple[str, str]
    count: int
    verdict: str
    bleu_4: PairedScore
    cider: PairedScore
    pictured: tuple[PicturedCaptions, ...]
    histories: tuple[History, ...]
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, found: PairedCaptions, data: CaptionedSet, warnings: Sequence[str]) -> Self:
        """Each model's largest leads are shown in turn."""
        first_leads = [each for each in found.differing if each.cider[0] > each.cider[1]]
        second_leads = [each for each in found.differing if each.cider[0] < each.cider[1]]
        in_turn = [each for pair in zip_longest(first_leads, second_leads) for each in pair if each]
        examples = {example.name: example for example in data.examples}
        return cls(
            models=found.models,
            count=found.count,
            verdict=verdict(found),
            bleu_4=found.bleu_4,
            cider=found.cider,
            pictured=tuple(
                PicturedCaptions(each, ImageOps.fit(examples[each.file].open(), THUMBNAIL))
                for each in in_turn[:PICTURED]
            ),
            histories=found.histories,
            warnings=tuple(warnings),
        )
