"""Scoring captions: a model's over a set, or a file's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.metrics import CorpusScores, PerImage
from vitdemo.captioning.search import search_images
from vitdemo.data.caption_files import Entry, read_captions
from vitdemo.data.captioned import CaptionedSet
from vitdemo.data.images import to_image
from vitdemo.data.reader import Reader, nothing_readable, skip_warnings
from vitdemo.errors import InputError, some_of
from vitdemo.evaluation.seen import was_seen
from vitdemo.models.captioner import Captioner
from vitdemo.notices import About, Notice
from vitdemo.progress import finish


@dataclass(frozen=True)
class CaptionRow:
    text: str
    finished: bool
    references: tuple[str, ...]
    file: str = ""
    seen: bool = False  # in training, as far as the model has a record of that


@dataclass(frozen=True)
class CaptionRows:
    rows: tuple[CaptionRow, ...]
    skipped: tuple[str, ...]


def caption_set(
    model: Captioner, data: CaptionedSet, settings: BeamSettings
) -> Iterator[CaptionRows]:
    reader = Reader(data, needs_one=False)
    waiting = iter(reader)
    rows: list[CaptionRow] = []
    while batch := list(islice(waiting, model.batch_size)):
        images = [to_image(image) for _, image in batch]
        searches = finish(search_images(model, images, settings))
        for (example, image), search in zip(batch, searches, strict=True):
            best = search.finished[0]
            row = CaptionRow(
                text=model.text(best.tokens),
                finished=best.fate == "finished",
                references=example.captions,
                file=example.name,
                seen=was_seen(image, model.trained_on),
            )
            rows.append(row)
        yield CaptionRows(tuple(rows), reader.skipped)
    yield CaptionRows(tuple(rows), reader.skipped)


def joined(shares: Sequence[CaptionRows]) -> CaptionRows:
    """Every process's share, in one order however many they are."""
    rows = sorted((row for share in shares for row in share.rows), key=lambda row: row.file)
    skipped = tuple(file for share in shares for file in share.skipped)
    if not rows:
        raise nothing_readable(skipped)
    return CaptionRows(tuple(rows), skipped)


def per_image(rows: Sequence[CaptionRow], *, by_character: bool = False) -> PerImage:
    texts, references = [row.text for row in rows], [row.references for row in rows]
    return PerImage.of(texts, references, by_character=by_character)


def unseen_scores(rows: Sequence[CaptionRow], seed: int) -> CorpusScores | None:
    """The scores without the training images, if some of the rows are such and some are not."""
    unseen = [row for row in rows if not row.seen]
    return per_image(unseen).with_intervals(seed) if 0 < len(unseen) < len(rows) else None


def seen_warnings(rows: Sequence[CaptionRow]) -> list[Notice]:
    if not (seen := sum(row.seen for row in rows)):
        return []
    found = f"The model was trained on {seen:,} of these {len(rows):,} images"
    if others := [row for row in rows if not row.seen]:
        bleu = per_image(others).scores().bleu_4
        return [Notice(About.SEEN, f"{found}. On the others, BLEU-4 is {bleu:.3f}.")]
    return [Notice(About.SEEN, f"{found}, so these scores flatter it.")]


# Captions in a file


def rows_in_files(predictions: Path, references: Path) -> tuple[CaptionRows, list[Notice]]:
    """An empty prediction is scored, since leaving it out would flatter its model."""
    wanted = read_captions(references)
    pairs = paired(read_captions(predictions, predicted=True), wanted)
    rows = tuple(CaptionRow(text, True, e.captions, e.name) for text, e in pairs if e.captions)
    skipped = tuple(f"{entry.name} has no reference" for _, entry in pairs if not entry.captions)
    if not rows:
        raise InputError(f"{references.name} has no caption for any of the predicted images.")
    notices = skip_warnings(skipped)
    if empty := [row.file for row in rows if not row.text]:
        sentence = f"These images have an empty prediction, which scores 0: {some_of(empty)}."
        notices.append(Notice(About.DOUBT, sentence))
    if len(pairs) < len(wanted):
        covered = f"{len(pairs):,} of the {len(wanted):,} images in {references.name}"
        notices.append(Notice(About.DATA, f"The predictions cover {covered}."))
    return CaptionRows(rows, skipped), notices


def paired(predictions: Sequence[Entry], references: Sequence[Entry]) -> list[tuple[str, Entry]]:
    """Each predicted caption with its image's references, found by file name or by id."""
    uses = Counter(alias for entry in references for alias in entry.aliases)
    known = {alias: entry for entry in references for alias in entry.aliases if uses[alias] == 1}
    pairs, lost = [], []
    for entry in predictions:
        if match := next((known[alias] for alias in entry.aliases if alias in known), None):
            pairs += [(caption, match) for caption in entry.captions or [""]]
        else:
            lost.append(entry.name)
    if lost:
        raise InputError(f"These predicted images have no references: {some_of(lost)}.")
    if twice := [e.name for e, count in Counter(e for _, e in pairs).items() if count > 1]:
        raise InputError(f"These images have more than one prediction: {some_of(twice)}.")
    return pairs
