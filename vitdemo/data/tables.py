"""Text files and CSV, as editors and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from vitdemo.errors import InputError

DELIMITERS = ",;\t|"
TITLE_ROWS = 20  # the most that may stand above the header
FILE_COLUMN = ("file", "image", "filename", "imagename", "path", "filepath", "imagepath", "imageid")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {str(error.strerror).lower()}.") from error


def read_table(path: Path, columns: Mapping[str, Sequence[str]]) -> list[tuple[str, ...]]:
    """The wanted columns of each row. Each is given with its possible headers, the best first."""
    lines = io.StringIO(read_text(path)).readlines()
    for number, line in enumerate(lines[:TITLE_ROWS]):
        for delimiter in DELIMITERS:
            header = [cell.strip(' "\r\n') for cell in line.split(delimiter)]
            if places := _places(header, columns):
                rows = _rows(path, lines, number + 1, delimiter)
                return _cells(path, rows, header, dict(zip(columns, places, strict=True)))
    example = ",".join(columns)
    raise InputError(f'{path.name} needs a header row that names its columns, as in "{example}".')


def as_text(cell: object) -> str:
    """For writing: a spreadsheet would run a name that begins like a formula."""
    text = str(cell)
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


def _places(header: list[str], columns: Mapping[str, Sequence[str]]) -> list[int] | None:
    plain = [re.sub(r"[\s_-]", "", cell).lower() for cell in header]
    found = [[plain.index(name) for name in names if name in plain] for names in columns.values()]
    return [places[0] for places in found] if all(found) else None


def _cells(
    path: Path, rows: Iterator[tuple[str, list[str]]], header: list[str], wanted: dict[str, int]
) -> list[tuple[str, ...]]:
    table = []
    for where, row in rows:
        if row == header:  # two files were joined
            continue
        if any(row[len(header) :]):
            raise InputError(f"{where} has more cells than the header. Put its text in quotes.")
        for name, place in wanted.items():
            if place >= len(row) or not row[place]:
                raise InputError(f"{where} has no {name}.")
        table.append(tuple(row[place] for place in wanted.values()))
    if not table:
        raise InputError(f"{path.name} has a header, but no rows.")
    return table
