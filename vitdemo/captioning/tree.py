"""Captions, with the tree of the search that found them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from PIL import Image
from torch import Tensor

from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.encodings import encode_once
from vitdemo.captioning.search import Candidate, Fate, Search, Stop, search_encoded, search_images
from vitdemo.captioning.sinks import CaptionSinks
from vitdemo.errors import InputError
from vitdemo.models.captioner import Captioner

MAX_FORCED = 256  # tokens, each of which is a step of the search


@dataclass(frozen=True)
class Node:
    word: str  # with its leading space; empty for an end token
    parent: int | None  # its place in the step before
    probability: float  # of this token, given those before
    log_probability: float  # of the whole path
    fate: Fate
    forced: bool  # by the user's first words, or by the model's rule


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
    sinks: CaptionSinks


@dataclass(frozen=True)
class Tree:
    steps: tuple[tuple[Node, ...], ...]
    captions: tuple[Caption, ...]  # the best first
    forced: int = 0  # how many of the first steps are the user's words
    rule: str = ""  # the model's own, in words
    stop: Stop | None = None  # None while the search goes on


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
    if (forced := len(settings.forced)) > MAX_FORCED:
        raise InputError(f"The first words make {forced} tokens. Force at most {MAX_FORCED}.")
    seedling = Tree((), (), forced, model.rule(begun=forced > 0))
    finished: tuple[Tree, ...] = ()
    waiting = iter(images)
    while batch := list(islice(waiting, model.batch_size)):
        trees = [seedling] * len(batch)
        if len(batch) == 1:  # a photo on its own is likely to come again, with other settings
            steps = search_encoded(model, encode_once(model, batch[0]), settings, record=words)
        else:
            steps = search_images(model, batch, settings, record=words)
        for searches in steps:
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
            candidate.forced,
        )
        for candidate in search.steps[-1]
    )
    captions = tuple(_caption(model, search, each, places[each.tokens]) for each in search.finished)
    return replace(tree, steps=(*tree.steps, nodes), captions=captions, stop=search.stop)


def _caption(model: Captioner, search: Search, found: Candidate, place: int) -> Caption:
    words = _words(model, search, found) if search.alternatives and search.stop else ()
    return Caption(
        model.text(found.tokens),
        found.score(search.settings.length_penalty),
        found.fate == "finished",
        len(found.tokens) - 1,
        place,
        words,
        CaptionSinks.of([word.attention for word in words if word.attention is not None]),
    )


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
