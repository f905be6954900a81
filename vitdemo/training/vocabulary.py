"""Choosing the words that a captioner can say."""

from collections import Counter
from collections.abc import Collection, Sequence

from vitdemo.caller import setting
from vitdemo.data.captioned import CaptionedSet
from vitdemo.data.words import words
from vitdemo.errors import InputError
from vitdemo.models.trained_captioner import SPECIAL
from vitdemo.notices import About, Notice

USUAL_MIN_COUNT = 5
LEAST_COVERED = 0.9
MOST_UNKNOWN = 0.03  # of the captions' words, where the count is chosen from the data


def word_counts(data: CaptionedSet) -> Counter[str]:
    captions = (caption for example in data.examples for caption in example.captions)
    return Counter(word for caption in captions for word in words(caption))


def rare_share(counts: Counter[str], min_count: int, known: Collection[str] = ()) -> float:
    """The share of the text that is in words which are rarer than this, and not `known`."""
    known = set(known)
    rare = sum(count for word, count in counts.items() if count < min_count and word not in known)
    return rare / max(1, counts.total())


def min_count_for(counts: Counter[str], known: Collection[str] = ()) -> int:
    """The usual count, or a lower one where that would turn too many words into <unk>."""
    choices = range(USUAL_MIN_COUNT, 0, -1)
    return next(count for count in choices if rare_share(counts, count, known) <= MOST_UNKNOWN)


def vocabulary_of(
    counts: Counter[str], min_count: int, known: Sequence[str] = ()
) -> tuple[str, ...]:
    """The `known` words keep their numbers, and the new ones follow them."""
    common = {word for word, count in counts.items() if count >= min_count}
    if not (common or known):
        raise InputError(
            f"No word occurs {min_count} times in the captions. Lower {setting('min_count')}."
        )
    return (*(known or SPECIAL), *sorted(common - set(known)))


def describe(vocabulary: Sequence[str], counts: Counter[str]) -> Notice:
    covered = sum(counts[word] for word in vocabulary) / max(1, counts.total())
    size = len(vocabulary) - len(SPECIAL)
    sentence = f"The vocabulary has {size:,} words, which cover {covered:.1%} of the captions."
    if covered >= LEAST_COVERED:
        return Notice(About.DATA, sentence)
    return Notice(About.DOUBT, f"{sentence} It cannot say the rest: lower {setting('min_count')}.")
