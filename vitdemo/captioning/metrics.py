"""BLEU, ROUGE-L and CIDEr-D, with the COCO scorer's conventions (Chen et al. 2015)."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vitdemo.data.words import is_unspaced, words
from vitdemo.notices import About, Notice

Words = Sequence[str]
Gram = tuple[str, ...]
Numbers = NDArray[np.float64]
ORDERS = (1, 2, 3, 4)
BETA = 1.2  # ROUGE-L weighs recall this much above precision
SIGMA = 6.0  # of CIDEr-D's penalty on a difference in length, in words
RESAMPLES = 1000


@dataclass(frozen=True)
class CaptionScores:
    """All on the scale of the COCO scorer: BLEU and ROUGE-L run from 0 to 1."""

    count: int
    bleu_1: float
    bleu_2: float
    bleu_3: float
    bleu_4: float
    rouge_l: float
    cider: float | None  # None for one image, where no word is rarer than another


@dataclass(frozen=True)
class CorpusScores(CaptionScores):
    """With 95% intervals, from resampling the images. One image gives none."""

    bleu_4_low: float | None
    bleu_4_high: float | None
    cider_low: float | None
    cider_high: float | None


@dataclass(frozen=True)
class PerImage:
    """What each image adds to the scores, so that any sample of them is scored by sums."""

    counts: Numbers  # a row of `bleu_counts` for each image
    rouge: Numbers
    cider: Numbers
    by_character: bool

    @classmethod
    def of(
        cls,
        predictions: Sequence[str],
        references: Sequence[Sequence[str]],
        *,
        by_character: bool = False,
    ) -> Self:
        """If either side is not cut into words, both are scored by character."""
        all_references = (caption for captions in references for caption in captions)
        by_character = by_character or is_unspaced(predictions) or is_unspaced(all_references)
        said = [words(caption, by_character=by_character) for caption in predictions]
        wanted = [
            [words(caption, by_character=by_character) for caption in captions]
            for captions in references
        ]
        return cls(
            counts=np.array(list(map(bleu_counts, said, wanted)), dtype=float),
            rouge=np.array(list(map(rouge_l, said, wanted))),
            cider=np.array(cider_d(said, wanted)),
            by_character=by_character,
        )

    def __len__(self) -> int:
        return len(self.counts)

    def scores(self) -> CaptionScores:
        one, two, three, four = bleu_of(self.counts.sum(0)).tolist()
        cider = fmean(self.cider) if len(self) > 1 else None
        return CaptionScores(len(self), one, two, three, four, fmean(self.rouge), cider)

    def with_intervals(self, seed: int = 0) -> CorpusScores:
        scores = vars(self.scores())
        if len(self) == 1:
            return CorpusScores(
                **scores, bleu_4_low=None, bleu_4_high=None, cider_low=None, cider_high=None
            )
        bleus, ciders = self.resampled(seed)
        bleu_low, bleu_high = middle(bleus)
        cider_low, cider_high = middle(ciders)
        return CorpusScores(
            **scores,
            bleu_4_low=bleu_low,
            bleu_4_high=bleu_high,
            cider_low=cider_low,
            cider_high=cider_high,
        )

    def resampled(self, seed: int) -> tuple[Numbers, Numbers]:
        """BLEU-4 and CIDEr-D of each bootstrap sample. One seed draws the same images each time."""
        dice = np.random.default_rng(seed)
        columns = np.column_stack([self.counts, self.cider])
        samples = (dice.integers(len(self), size=len(self)) for _ in range(RESAMPLES))
        sums = np.array([np.bincount(each, minlength=len(self)) @ columns for each in samples])
        return bleu_of(sums[:, :-1])[:, -1], sums[:, -1] / len(self)

    def notices(self) -> list[Notice]:
        notices = []
        if self.by_character:
            how = "The captions have no spaces between words, so they are scored by character."
            notices.append(Notice(About.METHOD, how))
        if len(self) == 1:
            reason = "CIDEr is withheld: it weighs words by their rarity among several images."
            notices.append(Notice(About.LEFT_OUT, reason))
        return notices


def middle(resampled: Numbers) -> tuple[float, float]:
    """The 95% interval of a bootstrap."""
    low, high = np.quantile(resampled, (0.025, 0.975)).tolist()
    return low, high


def score_captions(
    predictions: Sequence[str], references: Sequence[Sequence[str]]
) -> CaptionScores:
    return PerImage.of(predictions, references).scores()


def bleu_counts(prediction: Words, references: Sequence[Words]) -> list[int]:
    """The n-grams that match and all n-grams, for n of 1 to 4, and the closest reference length."""
    matching = [(Counter(grams(prediction, n)) & _allowed(references, n)).total() for n in ORDERS]
    every = [len(grams(prediction, n)) for n in ORDERS]
    lengths = sorted(map(len, references))  # a tie goes to the shorter
    return [*matching, *every, min(lengths, key=lambda length: abs(length - len(prediction)))]


def bleu_of(counts: Numbers) -> Numbers:
    """BLEU-1 to 4 from `bleu_counts`, summed over the corpus (Papineni et al. 2002)."""
    matching, every, wanted_length = counts[..., :4], counts[..., 4:8], counts[..., 8:]
    precisions = matching / every.clip(min=1)
    geometric_means = precisions.cumprod(-1) ** (1 / np.array(ORDERS))
    brevity_penalty = np.exp((1 - wanted_length / every[..., :1].clip(min=1)).clip(max=0))
    return brevity_penalty * geometric_means


def _allowed(references: Sequence[Words], n: int) -> Counter[Gram]:
    """An n-gram may match as often as it occurs in any one reference."""
    allowed: Counter[Gram] = Counter()
    for reference in references:
        allowed |= Counter(grams(reference, n))
    return allowed


def rouge_l(prediction: Words, references: Sequence[Words]) -> float:
    """An F-score of the longest common subsequence, from the best precision and the best recall."""
    common = [_longest_common(prediction, reference) for reference in references]
    if not any(common):
        return 0.0
    precision = max(common) / len(prediction)
    recall = max(n / len(r) for n, r in zip(common, references, strict=True) if r)
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)


def _longest_common(first: Words, second: Words) -> int:
    above = [0] * (len(second) + 1)
    for word in first:
        row = [0]
        for place, other in enumerate(second):
            row.append(above[place] + 1 if word == other else max(above[place + 1], row[-1]))
        above = row
    return above[-1]


def cider_d(predictions: Sequence[Words], references: Sequence[Sequence[Words]]) -> list[float]:
    """Each image's score: cosines of n-gram counts, weighted by rarity (Vedantam et al. 2015)."""
    images_with = Counter(
        gram
        for captions in references
        for gram in {g for caption in captions for n in ORDERS for g in grams(caption, n)}
    )

    def weighted(caption: Words, n: int) -> dict[Gram, float]:
        return {
            gram: count * math.log(len(references) / max(1, images_with[gram]))
            for gram, count in Counter(grams(caption, n)).items()
        }

    def similarity(prediction: Words, reference: Words, n: int) -> float:
        ours, theirs = weighted(prediction, n), weighted(reference, n)
        # Clipping, and the penalty on length, stop a repeated word from paying.
        shared = sum(
            min(ours[gram], theirs[gram]) * theirs[gram] for gram in ours if gram in theirs
        )
        norms = math.hypot(*ours.values()) * math.hypot(*theirs.values())
        penalty = math.exp(-((len(prediction) - len(reference)) ** 2) / (2 * SIGMA**2))
        return penalty * shared / norms if norms else 0.0

    return [
        10 * fmean(similarity(prediction, caption, n) for caption in captions for n in ORDERS)
        for prediction, captions in zip(predictions, references, strict=True)
    ]


def grams(caption: Words, n: int) -> list[Gram]:
    return [tuple(caption[start : start + n]) for start in range(len(caption) - n + 1)]


@dataclass(frozen=True)
class Matches:
    words: tuple[tuple[str, int], ...]  # each with the longest matching n-gram that holds it
    scores: CaptionScores

    @classmethod
    def of(cls, caption: str, references: Sequence[str]) -> "Matches":
        image = PerImage.of([caption], [references])
        said, *wanted = (
            words(text, by_character=image.by_character) for text in (caption, *references)
        )
        longest = longest_matches(said, wanted)
        return cls(tuple(zip(said, longest, strict=True)), image.scores())


def longest_matches(prediction: Words, references: Sequence[Words]) -> list[int]:
    """For each word, the longest n-gram around it that BLEU counts as a match; 0 for none."""
    longest = [0] * len(prediction)
    for n in ORDERS:
        allowed = _allowed(references, n)
        for start, gram in enumerate(grams(prediction, n)):
            if allowed[gram]:
                allowed[gram] -= 1
                longest[start : start + n] = [n] * n
    return longest
