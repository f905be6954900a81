"""Scoring captions: a model's over a set, a file's, or one against typed references."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from vitdemo.api.models import ModelRef, captioner
from vitdemo.captioning.beam import Rules, beam_search
from vitdemo.captioning.metrics import CaptionScores, longest_matches, score_captions
from vitdemo.data.caption_files import paired, read_captions
from vitdemo.data.captioned import CaptionedSet
from vitdemo.data.words import words
from vitdemo.models.classes import Reader, nothing_readable
from vitdemo.progress import finish


@dataclass(frozen=True)
class Said:
    text: str
    finished: bool
    references: tuple[str, ...]


@dataclass(frozen=True)
class Captions:
    rows: tuple[Said, ...]
    skipped: tuple[str, ...]


def caption_set(ref: ModelRef, data: CaptionedSet, rules: Rules) -> Iterator[Captions]:
    model, reader = captioner(ref), Reader(data, needs_one=False)
    waiting = iter(reader)
    rows: tuple[Said, ...] = ()
    while batch := list(islice(waiting, model.batch_size)):
        examples, images = zip(*batch, strict=True)
        best = (search.finished[0] for search in finish(beam_search(model, images, rules)))
        rows += tuple(
            Said(model.text(found.tokens), found.fate == "finished", example.captions)
            for found, example in zip(best, examples, strict=True)
        )
        yield Captions(rows, reader.skipped)
    yield Captions(rows, reader.skipped)


def scores_of(shares: Sequence[Captions]) -> tuple[CaptionScores, tuple[str, ...]]:
    """The scores over every process's share, and the files that were skipped."""
    rows = [row for share in shares for row in share.rows]
    skipped = tuple(file for share in shares for file in share.skipped)
    if not rows:
        raise nothing_readable(skipped)
    return score_captions([row.text for row in rows], [row.references for row in rows]), skipped


def score_files(predictions: Path, references: Path) -> CaptionScores:
    pairs = paired(read_captions(predictions), read_captions(references))
    return score_captions([text for text, _ in pairs], [entry.captions for _, entry in pairs])


@dataclass(frozen=True)
class Marked:
    words: tuple[tuple[str, int], ...]  # each with the longest matching n-gram that holds it
    scores: CaptionScores


def marked(caption: str, references: Sequence[str]) -> Marked:
    said = words(caption)
    matches = longest_matches(said, [words(reference) for reference in references])
    return Marked(tuple(zip(said, matches, strict=True)), score_captions([caption], [references]))
