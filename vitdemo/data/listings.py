"""Lists of images with their labels: CSV with or without a header, JSON Lines, Label Studio's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from vitdemo.data.images import SUFFIXES
from vitdemo.data.places import ImageIndex
from vitdemo.data.tables import (
    FILE_COLUMN,
    LABEL_COLUMN,
    NO_VALUE,
    TITLE_ROWS,
    Rows,
    filled,
    is_number,
    listed_in,
    plain_header,
    read_json,
    read_json_lines,
    read_rows,
    whole_number,
)
from vitdemo.errors import InputError, some_of
from vitdemo.notices import About, Notice

LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".json")
FILE_HEADERS = (*FILE_COLUMN, "id")
LABEL_HEADERS = (*LABEL_COLUMN, "choice", "labels")
SPLIT_HEADERS = ("split", "subset")
BOOKKEEPING = (
    "",
    "unnamed:0",
    "index",
    "id",
    "annotationid",
    "annotator",
    "createdat",
    "updatedat",
    "leadtime",
)
SAMPLED = 200  # rows, to tell what a column holds


class Unlabelled(InputError):
    """A list or a folder has images, and no labels for them."""


@dataclass(frozen=True, slots=True)
class Listed:
    file: str
    labels: tuple[str, ...]  # a row of one-hot columns, or a task, may have none or several
    split: str
    facts: tuple[tuple[str, str], ...]  # its other columns


def read_listing(
    path: Path, images: ImageIndex, columns: Sequence[str] = ()
) -> tuple[list[Listed], list[Notice]]:
    """The rows, and notices on how they were read. `columns` names the file's and the label's."""
    is_json = path.suffix.lower() in (".json", ".jsonl")
    header, rows = _records(path) if is_json else _table(path, images, columns)
    table = _Table(path, header, rows)
    file = table.named(columns[0]) if columns else table.file_column(images)
    split = table.known(SPLIT_HEADERS)
    others = [place for place in range(len(table.header)) if place not in (file, split)]
    if columns:
        labels, notices = [table.named(columns[1])], list[Notice]()
    else:
        labels, notices = table.label_columns(file, others)
    extra = [p for p in others if p not in labels and table.plain[p] not in BOOKKEEPING]

    def labels_in(where: str, row: list[str]) -> tuple[str, ...]:
        if len(labels) > 1:
            return tuple(table.header[place] for place in labels if _is_one(where, row[place]))
        names = (name for part in row[labels[0]].split("\0") for name in listed_in(part))
        return tuple(whole_number(name) for name in names if name not in NO_VALUE)

    listed, incomplete = [], []
    for where, row in filled(path, header or [""] * len(table.header), rows):
        if not row[file]:
            incomplete.append(f"{where} has no file")
        elif split is not None and not row[split]:
            incomplete.append(f"{where} has no split")
        else:
            facts = tuple((table.header[p], row[p]) for p in extra) if table.has_header else ()
            own_split = "" if split is None else row[split]
            listed.append(Listed(row[file], labels_in(where, row), own_split, facts))
    if incomplete and not listed:
        raise InputError(f"{incomplete[0]}.")
    if incomplete:
        notices.append(Notice(About.LEFT_OUT, f"Left out: {some_of(incomplete)}."))
    return _with_tags_apart(listed, is_plural=table.plain[labels[0]].endswith("s")), notices


def _with_tags_apart(rows: list[Listed], *, is_plural: bool) -> list[Listed]:
    """A cell such as "cat dog" or "cat|dog" holds two labels, if each also stands alone.

    "red wine" may be a class beside "red" and "wine", so one such cell with a space is not enough.
    """
    known = {label for row in rows for label in row.labels}
    parts = {label: tuple(re.split(r"\s*[|;,]\s*|\s+", label)) for label in known}
    several = {label: own for label, own in parts.items() if len(own) > 1 and known >= set(own)}
    if len(several) == 1 and not is_plural and not re.search("[|;,]", next(iter(several))):
        return rows

    def apart(labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(tag for label in labels for tag in several.get(label, [label]))

    return [replace(row, labels=apart(row.labels)) for row in rows] if several else rows


class _Table:
    def __init__(self, path: Path, header: list[str] | None, rows: Rows) -> None:
        if not rows:
            raise InputError(f"{path.name} has a header, but no rows.")
        self.name, self.has_header = path.name, header is not None
        self.header = header or [str(place + 1) for place in range(len(rows[0][1]))]
        self.plain = list(map(plain_header, self.header))
        sample = [row + [""] * len(self.header) for _, row in rows[:: len(rows) // SAMPLED + 1]]
        self.sample = sample
        self.values = [{row[place] for row in sample} - {""} for place in range(len(self.header))]

    def known(self, headers: Sequence[str]) -> int | None:
        return next((self.plain.index(name) for name in headers if name in self.plain), None)

    def named(self, name: str) -> int:
        if (place := self.known([plain_header(name)])) is not None:
            return place
        if name.isdecimal() and 1 <= int(name) <= len(self.header):
            return int(name) - 1
        raise InputError(f'{self.name} has no column "{name}". It has {some_of(self.header, 12)}.')

    def file_column(self, images: ImageIndex) -> int:
        """By its header, or else the one that names most images."""
        found = [(sum(map(_is_image, cells)), sum(map(images.has, cells))) for cells in self.values]
        place = self.known(FILE_HEADERS)
        if place is not None and found[place] >= max(found):
            return place
        best = [place for place, counts in enumerate(found) if counts == max(found)]
        best = [place for place in best if self.plain[place] not in BOOKKEEPING] or best
        if len(best) > 1:
            raise self.unclear("names the images", best, best[0])
        return best[0]

    def label_columns(self, file: int, others: list[int]) -> tuple[list[int], list[Notice]]:
        """One column, or one for each class."""
        places = [p for p in others if self.plain[p] not in BOOKKEEPING]
        places = [p for p in places if self.values[p] or self.plain[p] in LABEL_HEADERS]
        flags = [place for place in places if self.holds_flags(place)]
        named = [p for name in LABEL_HEADERS for p in places if self.plain[p] == name]
        if flags == places and len(places) > 1 and self.has_header and not named:
            return places, []
        if not self.has_header and len(places) > 1:  # boxes follow Tiny ImageNet's labels
            places = [p for p in places if not all(map(is_number, self.values[p]))] or places
        if not places:
            raise Unlabelled(f"{self.name} has no column of labels.")
        if not named and len(flags) > 1 and self.has_header:
            rest = some_of(f'"{self.header[p]}"' for p in places if p not in flags)
            remedy = f"If its columns of 0 and 1 are the classes, remove {rest}."
            raise InputError(f"{self.unclear('holds the labels', places, file)} {remedy}")
        if not named and len(places) > 1:
            raise self.unclear("holds the labels", places, file)
        place = (named or places)[0]
        if rivals := [other for other in named[1:] if self.disagree(place, other)]:
            raise self.unclear("holds the labels", [place, *rivals], file)
        if len(named) == 1 or (len(others) == 1 and not self.has_header):
            return [place], []
        choice = f'The labels are those in column "{self.header[place]}" of {self.name}.'
        return [place], [Notice(About.DATA, choice)]

    def disagree(self, first: int, second: int) -> bool:
        """Whether two columns label the images differently. A class's number and name do not."""
        pairs = {(row[first], row[second]) for row in self.sample if row[second]}
        if self.values[first] & self.values[second]:
            return any(one != other for one, other in pairs)
        if len(self.values[second]) in (0, len(self.sample)):  # it is empty, or names each image
            return False
        return not len(pairs) == len(self.values[first]) == len(self.values[second])

    def holds_flags(self, place: int) -> bool:
        """A cell that is no number does not count here. It is refused later, by its line."""
        numbers = {whole_number(cell) for cell in self.values[place] if is_number(cell)}
        return bool(numbers) and numbers <= {"0", "1"}

    def unclear(self, what: str, places: list[int], file: int) -> InputError:
        choices = some_of((f'"{self.header[place]}"' for place in places), 8)
        example = f"{self.name}#{self.header[file]},{self.header[places[-1]]}"
        return InputError(
            f"Which column of {self.name} {what}: {choices}? Name the file's and the label's "
            f'after the path, as in "{example}".'
        )


def _table(path: Path, images: ImageIndex, columns: Sequence[str]) -> tuple[list[str] | None, Rows]:
    """Title lines are passed over. The header is the row above the first that lists an image."""
    rows = read_rows(path)
    wanted = {*FILE_HEADERS, *(plain_header(name) for name in columns[:1] if not name.isdecimal())}
    widest = max((len(row) for _, row in rows[-TITLE_ROWS:]), default=0)
    for number, (_, row) in enumerate(rows[: 10 * TITLE_ROWS]):
        is_full = sum(map(bool, row)) > 1 or widest == 1
        if any(map(_is_image, row)):
            break
        if wanted & set(map(plain_header, row[not is_full :])) and len(row) <= widest:
            return row, rows[number + 1 :]
        if is_full and any(map(images.has, row)):
            break
    else:
        raise InputError(f'{path.name} lists no images. Give it a header, as in "file,label".')
    below = {cell for _, later in rows[number:] for cell in later if cell and not is_number(cell)}
    while number and len(above := rows[number - 1][1]) == len(row) and sum(map(bool, above)) > 1:
        if not (below & set(above) or all(map(is_number, above[1:]))):
            return above, rows[number:]
        number -= 1  # an image that is missing
    return None, rows[number:]


def _records(path: Path) -> tuple[list[str], Rows]:
    records = read_json(path) if path.suffix.lower() == ".json" else read_json_lines(path)
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError(
            f"{path.name} should hold a record for each image, with its file and label."
        )
    try:
        records = [_task(record) if "annotations" in record else record for record in records]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path.name} is not Label Studio's export of choices.") from error
    header = list(dict.fromkeys(key for record in records for key in record))
    cells = ([_cell(record.get(key)) for key in header] for record in records)
    return header, [(f"Record {n} of {path.name}", row) for n, row in enumerate(cells, 1)]


def _task(task: dict[str, Any]) -> dict[str, Any]:
    """Label Studio's. Annotators who disagree give it several labels."""
    done = (each for each in task["annotations"] if not each.get("was_cancelled"))
    values = (result["value"] for each in done for result in each["result"])
    return task["data"] | {
        "label": [choice for value in values for choice in value.get("choices", ())]
    }


def _cell(value: Any) -> str:
    value = value.get("choices", value) if isinstance(value, dict) else value
    values = value if isinstance(value, list) else [] if value is None else [value]
    return "\0".join(dict.fromkeys(str(each).strip() for each in values))


def _is_image(cell: str) -> bool:
    return PurePosixPath(cell).suffix.lower() in SUFFIXES


def _is_one(where: str, cell: str) -> bool:
    if whole_number(cell) not in ("", "0", "1"):
        raise InputError(f'{where} has "{cell}" in a column of 0 and 1.')
    return whole_number(cell) == "1"
