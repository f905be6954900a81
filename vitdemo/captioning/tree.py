"""Captions, with the tree of the search that found them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from PIL import Image
from torch import Tensor

from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.search import Candidate, Fate, Search, search_images
from vitdemo.models.captioner import Captioner


@dataclass(frozen=True)
class Node:
    word: str  # with its leading space; empty for an end token
    parent: int | None  # its place in the step before
    probability: float  # of this token, given those before
    log_probability: float  # of the whole path
    fate: Fate


@dataclass(frozen=True)
class Word:
    """What else the decoder thought of at one token of a caption, and where it looked."""

    alternatives: tuple[tuple[str, float], ...]
    attention: Tensor | None


@dataclass(frozen=True)
class Caption:
    text: str
    score: float
    finished: bool  # False if it reached the length limit without ending
    step: int
    place: int  # with `step`, where its last node stands in the tree
    words: tuple[Word, ...]


@dataclass(frozen=True)
class Tree:
    steps: tuple[tuple[Node, ...], ...]
    captions: tuple[Caption, ...]  # the best first
    forced: int = 0  # how many of the first steps had no choice


def grow_trees(
    model: Captioner,
    images: Iterable[Image.Image],
    settings: BeamSettings,
    *,
    begin: str = "",
    words: bool = False,
) -> Iterator[tuple[Tree, ...]]:
    """The trees of the images so far, after each step. `words` has them explain each token."""
    if begin.strip():
        settings = replace(settings, forced=tuple(model.tokens(begin.strip())))
    finished: tuple[Tree, ...] = ()
    waiting = iter(images)
    while batch := list(islice(waiting, model.batch_size)):
        trees = [Tree((), ())] * len(batch)
        for searches in search_images(model, batch, settings, record=words):
            trees = [_grown(model, *pair) for pair in zip(trees, searches, strict=True)]
            yield (*finished, *trees)
        finished += tuple(trees)


def _grown(model: Captioner, tree: Tree, search: Search) -> Tree:
    if len(tree.steps) == len(search.steps):
        return tree
    places = {c.tokens: place for step in search.steps for place, c in enumerate(step)}
    nodes = tuple(
        Node(
            _last_word(model, candidate.tokens),
            places.get(candidate.tokens[:-1]),
            math.exp(candidate.token_log_probability),
            candidate.log_probability,
            candidate.fate,
        )
        for candidate in search.steps[-1]
    )
    captions = tuple(
        Caption(
            model.text(candidate.tokens),
            candidate.score(search.settings.length_penalty),
            candidate.fate == "finished",
            len(candidate.tokens) - 1,
            places[candidate.tokens],
            _words(model, search, candidate) if search.alternatives and not search.live else (),
        )
        for candidate in search.finished
    )
    return Tree((*tree.steps, nodes), captions, len(search.settings.forced))


def _words(model: Captioner, search: Search, caption: Candidate) -> tuple[Word, ...]:
    def word(before: tuple[int, ...]) -> Word:
        options = search.alternatives[before]
        named = ((_last_word(model, (*before, token)), p) for token, p in options.likeliest)
        return Word(tuple(named), options.attention)

    return tuple(word(caption.tokens[:length]) for length in range(len(caption.tokens)))


def _last_word(model: Captioner, tokens: tuple[int, ...]) -> str:
    """What the last token adds to the text. Decoded alone, it would lose its space or gain ##."""
    if tokens[-1] in model.end_tokens:
        return ""
    before, after = model.text(tokens[:-1]), model.text(tokens)
    return (after[len(before) :] if after.startswith(before) else model.text(tokens[-1:])) or "␣"
