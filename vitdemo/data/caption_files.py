"""Captions in COCO's and Karpathy's JSON, Flickr's lists, tables, and `{image id: [captions]}`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from vitdemo.data.names import composed, folded
from vitdemo.data.parquet import ParquetTable
from vitdemo.data.places import SPLIT_CALLED
from vitdemo.data.tables import (
    FILE_COLUMN,
    NO_VALUE,
    listed_in,
    plain_header,
    read_json,
    read_json_lines,
    read_table,
    read_text,
    unnumbered,
    whole_number,
)
from vitdemo.errors import InputError

IMAGE_COLUMN = (*FILE_COLUMN, "id")
CAPTION_COLUMN = ("caption", "captions", "text", "comment", "sentence", "raw", "description")
PREDICTION_COLUMN = (
    "prediction",
    "predicted",
    "predictedcaption",
    "generated",
    "hypothesis",
    "generatedcaption",
    "generatedtext",
    "pred",
)
REFERENCE_COLUMN = ("reference", "references", "groundtruth")
TOKEN_LINE = re.compile(r"^([^\t\n]+)#\d+ *(?:\t *([^\t\n]*))?$", re.MULTILINE)
# Flickr30k's results.csv quotes nothing, and one of its lines has lost the second bar.
BARRED_HEADER = re.compile(r"^ *image_name *\| *comment_number *\| *comment *$", re.M | re.I)
BARRED_LINE = re.compile(r"([^|]+?) *\| *\d+(?: *\| *| +|$)(.*)")


@dataclass(frozen=True)
class Entry:
    name: str  # the image's file, or else its id
    captions: tuple[str, ...]  # without the empty ones, so there may be none
    id: str | None = None
    split: str | None = None

    @property
    def aliases(self) -> list[str]:
        path = PureWindowsPath(self.name)  # it takes either kind of slash
        tails = ("/".join(path.parts[start:]) for start in range(len(path.parts)))
        names = (*tails, path.stem, self.id)
        return list(dict.fromkeys(folded(name) for name in names if name))


def read_captions(path: Path, *, predicted: bool = False) -> list[Entry]:
    """One entry for each image, in the file's order.

    A table may hold both sides: `predicted` says which of its columns is meant.
    """
    columns: tuple[str, ...]
    if predicted:
        columns = (*PREDICTION_COLUMN, *CAPTION_COLUMN)
    else:
        columns = (*REFERENCE_COLUMN, *CAPTION_COLUMN, *PREDICTION_COLUMN)
    text = read_text(path).rstrip()
    if path.suffix.lower() in (".json", ".jsonl"):
        entries = _from_json(path, columns)
    elif any(match[2] for match in TOKEN_LINE.finditer(text)):
        entries = _grouped(_lines(path, text, TOKEN_LINE, '"image.jpg#0", tab, caption'))
    elif header := BARRED_HEADER.search(text):
        below = "\n" * text.count("\n", 0, header.end()) + text[header.end() :]
        entries = _grouped(_lines(path, below, BARRED_LINE, '"image.jpg| 0| caption"'))
    else:
        entries = _grouped(_from_table(path, columns))
    if not entries or not (predicted or any(entry.captions for entry in entries)):
        raise InputError(f"{path.name} holds no captions.")
    return entries


def from_parquet(table: ParquetTable) -> list[tuple[Path, tuple[str, ...]]]:
    """Each row's image, with its captions."""
    if not (places := _places(table.header, (*REFERENCE_COLUMN, *CAPTION_COLUMN))):
        raise InputError(f"{table.files[0].name} has no column of captions.")
    rows = zip(*(table.column(table.header[place]) for place in places), strict=True)
    try:
        captions = [_entry("", _flat(cells)).captions for cells in rows]
    except AttributeError as error:
        raise InputError(f"{table.files[0].name} should hold each caption as text.") from error
    return list(zip(table.images(), captions, strict=True))


def _flat(cells: Iterable[Any]) -> list[Any]:
    return [text for cell in cells for text in (cell if isinstance(cell, list) else [cell])]


def _entry(name: object, captions: Any, split: str | None = None) -> Entry:
    """`captions` is a text, a list of them, or nothing."""
    texts = captions if isinstance(captions, list) else [captions]
    given = (text for text in texts if text is not None and text == text)  # NaN is unlike itself
    tidy = (" ".join(text.split()) for text in given)
    split = (split or "").strip().lower()
    if split and split not in SPLIT_CALLED:
        raise InputError(f'{name} is in the split "{split}", and not train, val or test.')
    return Entry(
        name=whole_number(str(name).strip()),
        captions=tuple(text for text in tidy if text not in NO_VALUE),
        split=SPLIT_CALLED.get(split),
    )


def _grouped(rows: Iterable[Entry]) -> list[Entry]:
    by_image = defaultdict(list)
    for row in rows:
        by_image[row.split, composed(row.name)].append(row)
    return [
        replace(own[0], captions=tuple(caption for row in own for caption in row.captions))
        for own in by_image.values()
    ]


def _lines(path: Path, text: str, form: re.Pattern[str], example: str) -> Iterator[Entry]:
    for number, line in enumerate(text.split("\n"), 1):
        if match := form.fullmatch(line.strip()):
            yield _entry(match[1], match[2])
        elif line.strip("| \t"):
            raise InputError(f"Line {number} of {path.name} is not {example}.")


def _from_table(path: Path, columns: Sequence[str]) -> Iterator[Entry]:
    if not (table := read_table(path, [IMAGE_COLUMN, columns])):
        raise InputError(
            f'{path.name} needs a header row that names its columns, as in "image,caption".'
        )
    header, rows = table
    image, captions = _places(header, IMAGE_COLUMN)[0], _places(header, columns)
    for where, row in rows:
        if not row[image]:
            raise InputError(f"{where} has no image.")
        texts = [text for place in captions for text in listed_in(row[place])]
        yield _entry(row[image], texts, row[header.index("split")] if "split" in header else None)


def _places(header: Sequence[str], names: Sequence[str]) -> list[int]:
    """The columns under the first of the names that is there, such as caption_1 to caption_5."""
    stems = [unnumbered(plain_header(cell)) for cell in header]
    name = next((name for name in names if name in stems), None)
    return [place for place, stem in enumerate(stems) if stem == name]


def _from_json(path: Path, columns: Sequence[str]) -> list[Entry]:
    stored = read_json_lines(path) if path.suffix.lower() == ".jsonl" else read_json(path)
    try:
        if isinstance(stored, list):
            return _grouped(_record(row, columns) for row in stored)
        if "annotations" in stored:
            return _cocos(stored)
        if isinstance(images := stored.get("images"), list):
            return list(map(_our_own if "model" in stored else _karpathys, images))
        return [_entry(name, captions) for name, captions in stored.items()]
    except KeyError as error:
        raise InputError(f"A record in {path.name} has no {error}.") from error
    except (TypeError, AttributeError, IndexError) as error:
        forms = "COCO's captions or results, or {image id: [captions]}"
        raise InputError(f"{path.name} should hold {forms}, each caption as text.") from error


def _record(row: dict[str, Any], columns: Sequence[str]) -> Entry:
    keys, values = list(row), list(row.values())
    if not (images := _places(keys, IMAGE_COLUMN)):
        raise KeyError("image_id")
    if not (places := _places(keys, columns)):
        raise KeyError("caption")
    texts = _flat(values[place] for place in places)
    entry = _entry(values[images[0]], texts, row.get("split"))
    number = whole_number(str(row.get("image_id", entry.name)))
    return entry if number == entry.name else replace(entry, id=number)


def _cocos(stored: dict[str, Any]) -> list[Entry]:
    files = {whole_number(str(row["id"])): row["file_name"] for row in stored.get("images", ())}
    by_id = _grouped(_entry(row["image_id"], row["caption"]) for row in stored["annotations"])
    return [replace(e, name=files.get(e.name, e.name), id=e.name) for e in by_id]


def _karpathys(image: dict[str, Any]) -> Entry:
    captions = [sentence["raw"] for sentence in image["sentences"]]
    number = image.get("cocoid", image.get("imgid"))
    entry = _entry(image["filename"], captions, image.get("split"))
    return replace(entry, id=None if number is None else str(number))


def _our_own(image: dict[str, Any]) -> Entry:
    """The best caption, in what `caption --json` prints."""
    return _entry(image["file"], image["captions"][0]["text"])
