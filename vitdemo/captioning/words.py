"""A caption's whole words, and the noun that it is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from vitdemo.models.captioner import Captioner

WORD = re.compile(r"[^\W_]+(?:['\N{RIGHT SINGLE QUOTATION MARK}-][^\W_]+)*")


def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SINGULAR = _set_of("a an one another this")
_BEFORE_A_NOUN = _SINGULAR | _set_of(
    "the these some several many few two three four five six seven eight nine ten there here his "
    "her their its very black white grey gray brown red yellow green blue pink purple tan dark "
    "big large small little tall short long young old older empty"
)
_AFTER_A_NOUN = _set_of(
    "and or but of in on at by to for from with without into onto over under near next beside "
    "behind above below between across along around through against inside outside up down off "
    "out atop as that which who while is are was were has have full made seen shown set lit"
)
# In "a group of people", the noun that can be found in the photo comes after "of".
_BEFORE_OF = _set_of(
    "photo photograph picture image view shot close-up closeup portrait drawing painting group "
    "couple pair bunch herd flock crowd row line pile stack piece slice variety lot"
)
_PLURALS = _set_of("people men women children sheep cattle geese")


@dataclass(frozen=True)
class WordSpan:
    text: str
    steps: range  # the tokens that spell it


def whole_words(model: Captioner, tokens: Sequence[int]) -> list[WordSpan]:
    """A tokenizer cuts a rare word into pieces, such as "sau" and "cer". Punctuation is no word."""
    lengths = (len(model.text(tokens[:count])) for count in range(len(tokens) + 1))
    spans = list(pairwise(accumulate(lengths, max)))  # of each token, in the text
    words = []
    for word in WORD.finditer(model.text(tokens)):
        steps = [
            step
            for step, (start, end) in enumerate(spans)
            if start < word.end() and end > word.start()
        ]
        words.append(WordSpan(word.group(), range(steps[0], steps[-1] + 1)))
    return words


def main_noun(words: Sequence[str]) -> int:
    """The index of the last word of the first noun phrase, by rules that suit English captions."""
    words = [word.lower() for word in words]
    noun, is_singular = None, False
    for index, (word, following) in enumerate(pairwise([*words, ""])):
        if noun is None:
            is_singular |= word in _SINGULAR
            if word in _BEFORE_OF and following == "of":
                is_singular = False
            elif word not in _BEFORE_A_NOUN | _AFTER_A_NOUN and not word.isdigit():
                noun = index
        elif word in _BEFORE_OF and following == "of":
            noun, is_singular = None, False
        elif _ends_the_phrase(words[noun], word, following, is_singular):
            break
        else:
            noun = index
    return max(0, len(words) - 1) if noun is None else noun


def _ends_the_phrase(before: str, word: str, following: str, is_singular: bool) -> bool:
    if word in _AFTER_A_NOUN or word in _SINGULAR or word == "the":
        return True
    if before in _PLURALS or _ends_in_s(before):
        return True  # "two dogs play"
    if is_singular and _ends_in_s(word):
        return True  # "a dog runs"
    is_participle = len(word) > 4 and word.endswith(("ing", "ed"))
    return is_participle and word != "building" and following != "table"


def _ends_in_s(word: str) -> bool:
    """As a plural or a verb does, and unlike "glass", "bus" or "tennis"."""
    return word.endswith("s") and not word.endswith(("ss", "us", "is", "'s"))
