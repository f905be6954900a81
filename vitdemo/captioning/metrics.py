"""BLEU, ROUGE-L and CIDEr-D, with the COCO scorer's conventions (Chen et al. 2015)."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from vitdemo.data.words import words
from vitdemo.notices import About, Notice

Words = Sequence[str]
Gram = tuple[str, ...]
ORDERS = (1, 2, 3, 4)
BETA = 1.2  # ROUGE-L weighs recall this much above precision
SIGMA = 6.0  # of CIDEr-D's penalty on a difference in length, in words


@dataclass(frozen=True)
class CaptionScores:
    count: int
    bleu_1: float
    bleu_2: float
    bleu_3: float
    bleu_4: float
    rouge_l: float
    cider: float | None  # None for one image, where no word is rarer than another

    def reasons_withheld(self) -> list[Notice]:
        reason = "CIDEr is withheld: it weighs words by their rarity among several images."
        return [Notice(About.LEFT_OUT, reason)] if self.cider is None else []


def score_captions(
    predictions: Sequence[str], references: Sequence[Sequence[str]]
) -> CaptionScores:
    said = [words(caption) for caption in predictions]
    wanted = [[words(caption) for caption in captions] for captions in references]
    one, two, three, four = bleu(said, wanted)
    rouge = fmean(map(rouge_l, said, wanted))
    cider = fmean(cider_d(said, wanted)) if len(said) > 1 else None
    return CaptionScores(len(said), one, two, three, four, rouge, cider)


def bleu(predictions: Sequence[Words], references: Sequence[Sequence[Words]]) -> list[float]:
    """BLEU-1 to 4 of the corpus: n-grams are counted over all images, and divided once."""
    from nltk.translate.bleu_score import corpus_bleu

    with warnings.catch_warnings(action="ignore"):  # of an order with no match, which scores 0
        scores = corpus_bleu(references, predictions, [(1 / n,) * n for n in ORDERS])
    return [round(float(score), 12) for score in scores]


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
        said = words(caption)
        longest = longest_matches(said, [words(reference) for reference in references])
        return cls(tuple(zip(said, longest, strict=True)), score_captions([caption], [references]))


def longest_matches(prediction: Words, references: Sequence[Words]) -> list[int]:
    """For each word, the longest n-gram around it that BLEU counts as a match; 0 for none."""
    longest = [0] * len(prediction)
    for n in ORDERS:
        allowed: Counter[Gram] = Counter()
        for reference in references:
            allowed |= Counter(grams(reference, n))
        for start, gram in enumerate(grams(prediction, n)):
            if allowed[gram]:
                allowed[gram] -= 1
                longest[start : start + n] = [n] * n
    return longest
