"""Captions as words, cut as the COCO scorer cuts them: Penn Treebank's way, less punctuation."""

import unicodedata
from collections.abc import Iterable

import regex  # unlike `re`, it counts vowel signs as parts of a word, and knows scripts

# Hyphens and slashes stay inside a word, and so do points and commas inside a number.
WORD = regex.compile(
    r"n't\b|'(?:s|re|ve|ll|d|m)\b|\w+(?:(?:[-/]|(?<=\d)[.,:](?=\d))\w+)*|[&%$#@+=]"
)
# What a decoder puts around a caption, and people forget to take off.
MARKER = regex.compile(
    r"</?s>|<(?:start|end|sos|bos|eos|pad)>|\[(?:cls|sep|pad|start|end|bos|eos)\]"
    r"|<\|\w+\|>|\b(?:startseq|endseq)\b"
)
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
CHARACTER = regex.compile(rf"(?={UNSPACED})\X")
RUN = regex.compile(rf"{UNSPACED}+")
LONGEST_MEAN_WORD = 5  # characters. Longer runs between spaces are phrases


def words(caption: str, *, by_character: bool | None = None) -> list[str]:
    """With `by_character`, each character of a script that has no spaces counts as a word.

    By default that is done unless the caption is already cut into words.
    """
    text = unicodedata.normalize("NFC", caption).lower().replace("’", "'")
    text = MARKER.sub(" ", text)
    if is_unspaced([text]) if by_character is None else by_character:
        text = CHARACTER.sub(r" \g<0> ", text)
    text = regex.sub(r"(?<=\w)n't\b", " n't", text).replace("cannot", "can not")
    return WORD.findall(text)


def is_unspaced(captions: Iterable[str]) -> bool:
    """Whether they are in Chinese, Japanese, Thai or the like, with no spaces between words."""
    pieces, characters, count = 0, 0, 0
    for caption in captions:
        if not caption.isascii() and (runs := RUN.findall(caption)):
            count += 1
            pieces += sum(bool(RUN.search(piece)) for piece in caption.split())
            characters += sum(map(len, runs))
    return count > 0 and (pieces == count or characters / pieces > LONGEST_MEAN_WORD)
