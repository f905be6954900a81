"""Scoring captions: a model's over a set, or a file's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.metrics import CaptionScores, score_captions
from vitdemo.captioning.search import search_images
from vitdemo.data.caption_files import paired, read_captions
from vitdemo.data.captioned import CaptionedSet
from vitdemo.data.images import to_image
from vitdemo.data.reader import Reader, nothing_readable
from vitdemo.models.captioner import Captioner
from vitdemo.progress import finish


@dataclass(frozen=True)
class CaptionRow:
    text: str
    finished: bool
    references: tuple[str, ...]


@dataclass(frozen=True)
class CaptionRows:
    rows: tuple[CaptionRow, ...]
    skipped: tuple[str, ...]


def caption_set(
    model: Captioner, data: CaptionedSet, settings: BeamSettings
) -> Iterator[CaptionRows]:
    reader = Reader(data, needs_one=False)
    waiting = iter(reader)
    rows: tuple[CaptionRow, ...] = ()
    while batch := list(islice(waiting, model.batch_size)):
        examples, images = zip(*batch, strict=True)
        searches = finish(search_images(model, list(map(to_image, images)), settings))
        best = (search.finished[0] for search in searches)
        rows += tuple(
            CaptionRow(model.text(found.tokens), found.fate == "finished", example.captions)
            for found, example in zip(best, examples, strict=True)
        )
        yield CaptionRows(rows, reader.skipped)
    yield CaptionRows(rows, reader.skipped)


def scores_of(shares: Sequence[CaptionRows]) -> tuple[CaptionScores, tuple[str, ...]]:
    """The scores over every process's share, and the files that were skipped."""
    rows = [row for share in shares for row in share.rows]
    skipped = tuple(file for share in shares for file in share.skipped)
    if not rows:
        raise nothing_readable(skipped)
    return score_captions([row.text for row in rows], [row.references for row in rows]), skipped


def score_files(predictions: Path, references: Path) -> CaptionScores:
    pairs = paired(read_captions(predictions), read_captions(references))
    return score_captions([text for text, _ in pairs], [entry.captions for _, entry in pairs])
