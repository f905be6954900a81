"""Text files and CSV, as editors and spreadsheets save them."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from vitdemo.errors import InputError

DELIMITERS = ",;\t|"
TITLE_ROWS = 20  # the most that may stand above the header
FILE_COLUMN = ("file", "image", "filename", "imagename", "path", "filepath", "imagepath", "imageid")
LABEL_COLUMN = ("label", "class", "category", "target", "wnid", "classname", "name", "classindex")

Columns = Mapping[str, Sequence[str]]  # each one's name, and its possible headers, the best first


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {str(error.strerror).lower()}.") from error


def read_json(path: Path, text: str) -> Any:
    try:
        return json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON: {error}.") from error


def read_table(path: Path, columns: Columns, optional: Columns | None = None) -> list[list[str]]:
    """The wanted cells of each row. Those of an optional column that is absent are empty."""
    lines = io.StringIO(read_text(path)).readlines()
    for number, line in enumerate(lines[:TITLE_ROWS]):
        for delimiter in DELIMITERS:
            header = [cell.strip(' "\r\n') for cell in line.split(delimiter)]
            if (places := _places(header, columns)).keys() == columns.keys():
                places |= _places(header, optional or {})
                rows = _cells(path, _rows(path, lines, number + 1, delimiter), header, places)
                return [
                    [row.get(name, "") for name in (*columns, *(optional or ()))] for row in rows
                ]
    example = ",".join(columns)
    raise InputError(f'{path.name} needs a header row that names its columns, as in "{example}".')


def read_rows(path: Path) -> list[tuple[str, list[str]]]:
    """Every row that is not blank, and where it stands. The steadiest separator is taken."""
    lines = io.StringIO(read_text(path)).readlines()
    sample = [line for line in lines[: 10 * TITLE_ROWS] if line.strip()]

    def steadiness(delimiter: str) -> int:
        counts = Counter(re.sub(r'"[^"]*"', "", line).count(delimiter) for line in sample)
        return max((times for count, times in counts.items() if count), default=0)

    delimiter = max("\t;|,", key=steadiness)
    if 2 * steadiness(delimiter) >= len(sample):
        return list(_rows(path, lines, 0, delimiter))
    # With spaces, a file's name may hold some too.
    parts = (re.match(r"(.+?\.\w{3,4})\s+(.+)", line.strip()) for line in lines)
    cells = (
        list(part.groups()) if part else line.split()
        for part, line in zip(parts, lines, strict=True)
    )
    return [(f"Line {n} of {path.name}", row) for n, row in enumerate(cells, 1) if row]


def plain_header(cell: str) -> str:
    return re.sub(r"[\s_-]", "", cell).lower()


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(c) if isinstance(c, str) else c for c in r] for r in rows)
    return text.getvalue()


def _as_text(text: str) -> str:
    """A spreadsheet would run a name that begins like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _rows(
    path: Path, lines: list[str], skip: int, delimiter: str
) -> Iterator[tuple[str, list[str]]]:
    """Each row that is not blank, after the words that say where it is."""
    reader = csv.reader(lines[skip:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield f"Line {skip + reader.line_num} of {path.name}", cells
    except csv.Error as error:
        where = f"Line {skip + reader.line_num} of {path.name}"
        raise InputError(f"{where} is not valid CSV ({error}). Look at the quotes.") from error


def _places(header: list[str], columns: Columns) -> dict[str, int]:
    plain = list(map(plain_header, header))
    found = {name: [plain.index(h) for h in heads if h in plain] for name, heads in columns.items()}
    return {name: places[0] for name, places in found.items() if places}


def _cells(
    path: Path, rows: Iterator[tuple[str, list[str]]], header: list[str], wanted: dict[str, int]
) -> list[dict[str, str]]:
    table = []
    for where, row in rows:
        if row == header:  # two files were joined
            continue
        if any(row[len(header) :]):
            raise InputError(f"{where} has more cells than the header. Put its text in quotes.")
        for name, place in wanted.items():
            if place >= len(row) or not row[place]:
                raise InputError(f"{where} has no {name}.")
        table.append({name: row[place] for name, place in wanted.items()})
    if not table:
        raise InputError(f"{path.name} has a header, but no rows.")
    return table
