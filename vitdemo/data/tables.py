"""Text files, JSON and CSV, as editors and spreadsheets save them."""

import ast
import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from vitdemo.errors import InputError

DELIMITERS = ",;\t|"
TITLE_ROWS = 20  # the most that may stand above the header
MAX_JSON_DEPTH = 100
FILE_COLUMN = ("file", "image", "filename", "imagename", "path", "filepath", "imagepath", "imageid")
LABEL_COLUMN = ("label", "class", "category", "target", "wnid", "classname", "name", "classindex")
# As programs write an empty cell.
NO_VALUE = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"}

_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)  # around text that was copied from Markdown
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED}|\d+\b)\s*(?:,\s*)?)*\]")
_LIKE_A_FORMULA = re.compile(r"'*[=+\-@\t\r]")

Rows = list[tuple[str, list[str]]]  # each with the words that say where it stands


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(path) from error
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {str(error.strerror).lower()}.") from error
    if "\0" in text:
        raise _not_utf8(path)
    return _FENCE.sub("", text)


def _not_utf8(path: Path) -> InputError:
    form = '"CSV UTF-8"' if path.suffix.lower() in (".csv", ".xlsx") else "UTF-8"
    return InputError(f"{path.name} is not UTF-8 text. Save it as {form}.")


# JSON


def read_json(path: Path, text: str | None = None) -> Any:
    return parse_json(read_text(path) if text is None else text, path.name)


def read_json_lines(path: Path) -> list[Any]:
    lines = enumerate(read_text(path).split("\n"), 1)
    return [parse_json(line, f"Line {n} of {path.name}") for n, line in lines if line.strip()]


def parse_json(text: str | bytes, name: str) -> Any:
    too_deep = InputError(f"{name} is nested too deeply. The limit is {MAX_JSON_DEPTH} levels.")
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{name} is not valid JSON: {error}.") from error
    level: list[Any] = [[value]]
    for _ in range(MAX_JSON_DEPTH + 1):
        items = (item for each in level for item in _items_of(each))
        if not (level := [item for item in items if isinstance(item, list | dict)]):
            return value
    raise too_deep


def _items_of(container: list[Any] | dict[str, Any]) -> Iterable[Any]:
    return container.values() if isinstance(container, dict) else container


# Cells


def plain_header(cell: str) -> str:
    return re.sub(r"[\s_-]", "", cell).lower()


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d+([.,]\d*)?([eE][+-]?\d\d?)?", cell))


def whole_number(cell: str) -> str:
    """pandas and NumPy write a column of whole numbers as floats: 3.0, or 3.000e+00."""
    if is_number(cell) and not cell.isdecimal():
        number = float(cell.replace(",", "."))
        return str(int(number)) if number.is_integer() else cell
    return cell


def listed_in(cell: str) -> list[str]:
    """The items of a list that Python, JSON or NumPy wrote into one cell, or else the cell."""
    if _LIST.fullmatch(cell):
        items = re.findall(rf"{_QUOTED}|\d+", cell)
        with suppress(SyntaxError, ValueError):
            return [str(ast.literal_eval(item)) for item in items]
    return [cell]


# CSV


def read_table(path: Path, required: Sequence[Sequence[str]]) -> tuple[list[str], Rows] | None:
    """The plain header and the rows below it, or None if no line is such a header.

    It has one name from each group in `required`, maybe numbered, as in caption_1.
    """
    lines = io.StringIO(read_text(path)).readlines()
    for number, line in enumerate(lines[:TITLE_ROWS]):
        for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
            header = [plain_header(cell.strip(' "\r\n')) for cell in line.split(delimiter)]
            names = set(map(unnumbered, header))
            if all(names.intersection(group) for group in required):
                rows = _rows(path, lines, number + 1, delimiter)
                return header, filled(path, header, rows)
    return None


def unnumbered(header: str) -> str:
    return header.rstrip("0123456789")


def filled(path: Path, header: list[str], rows: Iterable[tuple[str, list[str]]]) -> Rows:
    """Rows that are as long as the header. Where two files were joined, it stands twice."""
    plain, table = list(map(plain_header, header)), []
    for where, row in rows:
        if any(row[len(header) :]):
            raise InputError(f"{where} has more cells than the header. Put its text in quotes.")
        cells = (row + [""] * len(header))[: len(header)]
        if any(plain_header(cell) != name for cell, name in zip(cells, plain, strict=True)):
            table.append((where, cells))
    if not table:
        raise InputError(f"{path.name} has a header, but no rows.")
    return table


def read_rows(path: Path) -> Rows:
    """Every row that is not blank, and where it stands. The steadiest separator is taken."""
    lines = io.StringIO(read_text(path)).readlines()
    sample = [line for line in lines[: 10 * TITLE_ROWS] if line.strip()]

    def steadiness(delimiter: str) -> int:
        counts = Counter(re.sub(r'"[^"]*"', "", line).count(delimiter) for line in sample)
        return max((times for count, times in counts.items() if count), default=0)

    delimiter = max("\t;|,", key=steadiness)
    if 2 * steadiness(delimiter) >= len(sample):
        return list(_rows(path, lines, 0, delimiter))
    rows = map(_split_at_spaces, lines)
    return [(f"Line {n} of {path.name}", row) for n, row in enumerate(rows, 1) if row]


def _split_at_spaces(line: str) -> list[str]:
    """A file's name may hold spaces too, so the cut comes after its suffix."""
    parts = re.match(r"(.+?\.\w{3,4})\s+(.+)", line.strip())
    return list(parts.groups()) if parts else line.split()


def _rows(
    path: Path, lines: list[str], skip: int, delimiter: str
) -> Iterator[tuple[str, list[str]]]:
    """Each row that is not blank, after the words that say where it is."""
    reader = csv.reader(lines[skip:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(cells := [_unescaped(cell).strip() for cell in row]):
                yield f"Line {skip + reader.line_num} of {path.name}", cells
    except csv.Error as error:
        where = f"Line {skip + reader.line_num} of {path.name}"
        raise InputError(f"{where} is not valid CSV ({error}). Look at the quotes.") from error


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_escaped, row) for row in rows)
    return text.getvalue()


def _escaped(cell: object) -> object:
    """A spreadsheet would run a name that begins like a formula, unless an apostrophe leads."""
    return f"'{cell}" if isinstance(cell, str) and _LIKE_A_FORMULA.match(cell) else cell


def _unescaped(cell: str) -> str:
    return cell.removeprefix("'") if _LIKE_A_FORMULA.match(cell) else cell
