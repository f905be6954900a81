"""Two captioners on the same images, with Koehn's (2004) paired bootstrap."""

from collections.abc import Sequence
from dataclasses import dataclass

from vitdemo.captioning.metrics import CorpusScores, middle
from vitdemo.errors import InputError
from vitdemo.evaluation.captioner import CaptionRow, per_image
from vitdemo.evaluation.runs import History, distinct_names, history_of
from vitdemo.models.captioner import Captioner

FEWEST = 20  # images. With fewer, a bootstrap's interval is too narrow to judge by


@dataclass(frozen=True)
class PairedScore:
    first: float
    second: float
    difference: float  # the second's less the first's
    low: float
    high: float

    @property
    def leader(self) -> int | None:
        """0 for the first and 1 for the second, if the interval leaves no doubt."""
        return 1 if self.low > 0 else 0 if self.high < 0 else None


@dataclass(frozen=True)
class TwoCaptions:
    file: str
    captions: tuple[str, str]
    cider: tuple[float, float]
    reference: str  # the image's first


@dataclass(frozen=True)
class PairedCaptions:
    models: tuple[str, str]
    count: int
    bleu_4: PairedScore
    cider: PairedScore
    scores: tuple[CorpusScores, CorpusScores]
    differing: list[TwoCaptions]  # those whose CIDEr-D differs most come first
    histories: tuple[History, ...]  # empty for a model that vitdemo did not train


def paired_captions(
    models: Sequence[Captioner],
    first: Sequence[CaptionRow],
    second: Sequence[CaptionRow],
    seed: int,
) -> PairedCaptions:
    """Both are scored on each resampling of the images, so that a hard image is hard for both."""
    if len(first) < 2:
        raise InputError("Comparing captioners needs at least two images.")
    one, two = per_image(first), per_image(second)
    if one.by_character != two.by_character:
        one, two = (per_image(rows, by_character=True) for rows in (first, second))
    (bleus_1, ciders_1), (bleus_2, ciders_2) = one.resampled(seed), two.resampled(seed)
    scores = one.with_intervals(seed), two.with_intervals(seed)
    bleu = scores[0].bleu_4, scores[1].bleu_4
    cider = scores[0].cider or 0.0, scores[1].cider or 0.0

    ciders = zip(one.cider.tolist(), two.cider.tolist(), strict=True)
    differing = [
        TwoCaptions(a.file, (a.text, b.text), own, a.references[0])
        for a, b, own in zip(first, second, ciders, strict=True)
        if a.text != b.text
    ]
    return PairedCaptions(
        models=distinct_names(models),
        histories=tuple(map(history_of, models)),
        count=len(first),
        bleu_4=PairedScore(*bleu, bleu[1] - bleu[0], *middle(bleus_2 - bleus_1)),
        cider=PairedScore(*cider, cider[1] - cider[0], *middle(ciders_2 - ciders_1)),
        scores=scores,
        differing=sorted(differing, key=lambda each: -abs(each.cider[0] - each.cider[1])),
    )


def verdict(found: PairedCaptions) -> str:
    if found.count < FEWEST:
        return f"It takes at least {FEWEST} images to tell which is better."
    by_bleu, by_cider = (
        None if score.leader is None else found.models[score.leader]
        for score in (found.bleu_4, found.cider)
    )
    if by_bleu and by_bleu == by_cider:
        return f"{by_bleu} is the better, by both BLEU-4 and CIDEr-D."
    if by_bleu and by_cider:
        return f"{by_bleu} is the better by BLEU-4, and {by_cider} by CIDEr-D."
    if by_bleu:
        return f"{by_bleu} is the better by BLEU-4. CIDEr-D cannot tell them apart."
    if by_cider:
        return f"{by_cider} is the better by CIDEr-D. BLEU-4 cannot tell them apart."
    return "These images cannot tell them apart."
