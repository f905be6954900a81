"""Captions, with the tree of the search that found them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from PIL import Image
from torch import Tensor

from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.encodings import encode_once
from vitdemo.captioning.search import (
    BeamState,
    Candidate,
    Fate,
    Stop,
    search_encoded,
    search_images,
)
from vitdemo.captioning.word_maps import word_maps
from vitdemo.captioning.words import main_noun, whole_words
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
    """A whole word of a caption."""

    text: str
    step: int  # of its first token
    length: int  # in tokens
    alternatives: tuple[tuple[str, float], ...]  # the likeliest tokens at that step, if recorded
    map: Tensor | None = None  # see `with_word_maps`


@dataclass(frozen=True)
class Caption:
    text: str
    score: float
    finished: bool  # False if it reached the length limit without ending
    step: int
    place: int  # with `step`, where its last node stands in the tree
    tokens: tuple[int, ...]
    words: tuple[Word, ...]  # once the search has stopped, if they were asked for
    noun: int  # which of the words the caption is about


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
    """The trees of the images so far, after each step. `words` records each word's alternatives."""
    if begin.strip():
        settings = replace(settings, forced=tuple(model.tokens(begin.strip())))
    if (forced := len(settings.forced)) > MAX_FORCED:
        raise InputError(f"The first words make {forced} tokens. Force at most {MAX_FORCED}.")
    empty = Tree(steps=(), captions=(), forced=forced, rule=model.rule(begun=forced > 0))
    finished: tuple[Tree, ...] = ()
    waiting = iter(images)
    while batch := list(islice(waiting, model.batch_size)):
        trees = [empty] * len(batch)
        if len(batch) == 1:  # a photo on its own is likely to come again, with other settings
            steps = search_encoded(model, encode_once(model, batch[0]), settings, record=words)
        else:
            steps = search_images(model, batch, settings, record=words)
        for searches in steps:
            trees = [_grown(model, *pair) for pair in zip(trees, searches, strict=True)]
            yield (*finished, *trees)
        finished += tuple(trees)


def with_word_maps(model: Captioner, image: Image.Image, tree: Tree, index: int) -> Tree:
    """The finished tree, with a map for each word of one of its captions."""
    caption = tree.captions[index]
    if model.image_attention is None:
        return tree
    spans = [range(word.step, word.step + word.length) for word in caption.words]
    maps = word_maps(model, encode_once(model, image), caption.tokens, spans)
    words = (replace(word, map=each) for word, each in zip(caption.words, maps, strict=True))
    captions = list(tree.captions)
    captions[index] = replace(caption, words=tuple(words))
    return replace(tree, captions=tuple(captions))


def _grown(model: Captioner, tree: Tree, search: BeamState) -> Tree:
    if len(tree.steps) == len(search.steps):
        return tree
    places = {each.tokens: place for step in search.steps for place, each in enumerate(step)}
    nodes = tuple(
        Node(
            word=_last_word(model, candidate.tokens),
            parent=places.get(candidate.tokens[:-1]),
            probability=math.exp(candidate.token_log_probability),
            log_probability=candidate.log_probability,
            fate=candidate.fate,
            forced=candidate.forced,
        )
        for candidate in search.steps[-1]
    )
    captions = tuple(_caption(model, search, each, places[each.tokens]) for each in search.finished)
    return replace(tree, steps=(*tree.steps, nodes), captions=captions, stop=search.stop)


def _caption(model: Captioner, search: BeamState, found: Candidate, place: int) -> Caption:
    words = _words(model, search, found.tokens) if search.alternatives and search.stop else ()
    return Caption(
        text=model.text(found.tokens),
        score=found.score(search.settings.length_penalty),
        finished=found.fate == "finished",
        step=len(found.tokens) - 1,
        place=place,
        tokens=found.tokens,
        words=words,
        noun=main_noun([word.text for word in words]),
    )


def _words(model: Captioner, search: BeamState, tokens: tuple[int, ...]) -> tuple[Word, ...]:
    words = []
    for span in whole_words(model, tokens):
        before = tokens[: span.steps.start]
        alternatives = tuple(
            (_last_word(model, (*before, token)), probability)
            for token, probability in search.alternatives[before]
        )
        words.append(Word(span.text, span.steps.start, len(span.steps), alternatives))
    return tuple(words)


def _last_word(model: Captioner, tokens: tuple[int, ...]) -> str:
    """What the last token adds to the text. Decoded alone, it would lose its space or gain ##."""
    if tokens[-1] in model.end_tokens:
        return ""
    before, after = model.text(tokens[:-1]), model.text(tokens)
    return (after[len(before) :] if after.startswith(before) else model.text(tokens[-1:])) or "␣"
