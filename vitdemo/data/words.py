"""Captions as words, cut as the COCO scorer cuts them: Penn Treebank's way, less punctuation."""

import re

# Hyphens and slashes stay inside a word, and so do points and commas inside a number.
_WORD = re.compile(r"n't\b|'(?:s|re|ve|ll|d|m)\b|\w+(?:(?:[-/]|(?<=\d)[.,:](?=\d))\w+)*|[&%$#@+=]")


def words(caption: str) -> list[str]:
    text = caption.lower().replace("’", "'")
    return _WORD.findall(re.sub(r"(?<=\w)n't\b", " n't", text).replace("cannot", "can not"))
