"""Lists of labels: typed, or in a file. Where a file numbers them, its numbers give the order."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path

from vitdemo.data.names import folded
from vitdemo.data.tables import (
    LABEL_COLUMN,
    filled,
    is_number,
    plain_header,
    read_json,
    read_rows,
    read_table,
    read_text,
    whole_number,
)
from vitdemo.errors import InputError, some_of

MAX_LABELS, MAX_LABEL_LENGTH = 25_000, 500
MAX_BYTES = MAX_LABELS * MAX_LABEL_LENGTH
SUFFIXES = (".txt", ".csv", ".tsv", ".json")
NAME_COLUMN = (
    "name",
    "classname",
    "labelname",
    "categoryname",
    "displayname",
    *LABEL_COLUMN,
    "names",
    "labels",
    "classes",
)
INDEX_COLUMN = ("index", "classindex", "idx", "classid", "labelid", "id", *LABEL_COLUMN)
NUMBER_FIRST = re.compile(r"(?P<number>\d+)(?:\s*[:,;=|]\s*|[.)]?\s+(?:-\s+)?)(?P<name>.+)")
NUMBER_LAST = re.compile(r"(?P<name>.+?)\s*[:,;=|\t]\s*(?P<number>\d+)")
NEARLY_ALL = 0.9

Numbered = list[tuple[str, str]]  # each label's number, and its name


def split_labels(text: str) -> tuple[str, ...]:
    """Labels typed with commas or on lines of their own, less blanks and repeats."""
    labels: dict[str, str] = {}
    for typed in re.split(r"[,，、\n]", text):
        if label := " ".join(typed.split()):
            labels.setdefault(folded(label), label)
    return _within_limits(tuple(labels.values()))


def typed_or_read(text: str) -> tuple[str, ...]:
    is_file = text.lower().endswith(SUFFIXES)
    return read_labels(Path(text).expanduser()) if is_file else split_labels(text)


def read_labels(path: Path) -> tuple[str, ...]:
    """A label to a line, a table, or JSON. Repeats stay: ImageNet has some."""
    if path.is_file() and (
        path.stat().st_size > MAX_BYTES or read_text(path).count("\n") > 10 * MAX_LABELS
    ):
        raise InputError(f"{path.name} is too long. The limit is {MAX_LABELS:,} labels.")
    if path.suffix.lower() == ".txt":
        numbered = _from_text(path)
    elif path.suffix.lower() == ".json":
        numbered = _from_value(path, read_json(path))
    else:
        numbered = _from_table(path)
    if not any(name for _, name in numbered):
        raise InputError(f"{path.name} holds no labels.")
    return _within_limits(_in_order(path, numbered))


def _by_position(names: Sequence[str]) -> Numbered:
    return [(str(number), name) for number, name in enumerate(names)]


def _from_text(path: Path) -> Numbered:
    text = read_text(path).strip()
    if re.match(r"""[\[{]\s*(['"]|\d+\s*:)""", text):  # as Python prints a list or a dict
        try:
            stored = ast.literal_eval(text)
        except (SyntaxError, TypeError, MemoryError, RecursionError, ValueError) as error:
            raise InputError(f"{path.name} begins as a list or a dict, but is none.") from error
        return _from_value(path, stored)
    lines = _within_limits(tuple(line.strip() for line in text.split("\n") if line.strip()))
    for form in (NUMBER_FIRST, NUMBER_LAST):
        matches = [match for line in lines if (match := form.fullmatch(line))]
        numbers, names = [m["number"] for m in matches], [m["name"] for m in matches]
        # In "0 stars, 1 stars, 2 stars" the numbers are a part of the names.
        if _counts_up(numbers) and len(set(names)) >= NEARLY_ALL * len(lines):
            if len(matches) == len(lines):
                return list(zip(numbers, names, strict=True))
            stray = next(line for line in lines if not form.fullmatch(line))
            raise InputError(f'{path.name} numbers its labels, but not "{stray:.40}".')
    return _by_position(lines)


def _from_value(path: Path, stored: object) -> Numbered:
    if isinstance(stored, dict) and "id2label" in stored:  # a config of transformers
        stored = stored["id2label"]
    if isinstance(stored, list):
        return _by_position([_name(path, value) for value in stored])
    if not isinstance(stored, dict):
        raise InputError(f"{path.name} should hold a list or a mapping of labels.")
    has_numbers = all(isinstance(value, int) for value in stored.values())
    if has_numbers or not any(is_number(str(key)) for key in stored):
        return [(str(number), str(name)) for name, number in stored.items()]
    return [(str(number), _name(path, value)) for number, value in stored.items()]


def _name(path: Path, value: object) -> str:
    """Keras gives each class as its WordNet id and its name."""
    name = value[1] if isinstance(value, list) and len(value) == 2 else value
    if not isinstance(name, str | int | float):
        raise InputError(f"{path.name} should give each class one name, and not {value!r:.40}.")
    return str(name)


def _from_table(path: Path) -> Numbered:
    header, rows = _table(path)
    columns = [[whole_number(row[place]) for row in rows] for place in range(len(header))]
    numeric = [place for place, cells in enumerate(columns) if _is_mostly_numbers(cells)]
    worded = [place for place in range(len(header)) if place not in numeric]
    named = [header.index(name) for name in NAME_COLUMN if name in header]
    names = next((place for place in named if place in worded), None)
    if names is None and len(worded) > 1:
        raise InputError(f'Which column of {path.name} holds the labels? Call it "name".')
    if names is None:
        names = (worded or named or numeric)[0]

    others = {header[p] or f"column {p + 1}": columns[p] for p in numeric if p != names}
    numbers = _numbering(path, others)
    if numbers is None:
        return _by_position([row[names] for row in rows])
    return [(number, row[names]) for number, row in zip(numbers, rows, strict=True)]


def _is_mostly_numbers(cells: Sequence[str]) -> bool:
    """One damaged cell must not hide that a column numbers the labels."""
    return 2 * sum(map(is_number, cells)) >= sum(map(bool, cells))


def _table(path: Path) -> tuple[list[str], list[list[str]]]:
    """Where the header has no name that is known, a column of numbers shows where rows begin."""
    if table := read_table(path, [NAME_COLUMN]):
        return table[0], [row for _, row in table[1]]
    rows = read_rows(path)
    first = next((n for n, (_, row) in enumerate(rows) if any(map(is_number, row))), None)
    if first is None or len(rows[first][1]) < 2:
        raise InputError(f'{path.name} needs a header row that names its columns, as in "label".')
    header = [""] * len(rows[first][1])
    if first and len(above := rows[first - 1][1]) == len(header):
        header = list(map(plain_header, above))
    return header, [row for _, row in filled(path, header, rows[first:])]


def _numbering(path: Path, columns: dict[str, list[str]]) -> list[str] | None:
    """The column that numbers the labels, whatever it is called. pandas adds the rows' own."""
    numberings = {
        name: cells
        for name, cells in columns.items()
        if any(cells) and (name in INDEX_COLUMN or _may_count(cells))
    }
    whole = {name: cells for name, cells in numberings.items() if _counts_up(cells)}
    reordering = {name: cells for name, cells in whole.items() if cells != sorted(cells, key=int)}
    if len({tuple(cells) for cells in reordering.values()}) > 1:
        names = some_of(f'"{name}"' for name in reordering)
        raise InputError(f"{names} number the labels of {path.name} in different orders. Keep one.")
    broken = {name: cells for name, cells in numberings.items() if name not in whole}
    if whole:  # only a column that is called a label's number can outweigh these
        broken = {name: cells for name, cells in broken.items() if name in LABEL_COLUMN}
    return next(iter((reordering or broken or whole).values()), None)


def _may_count(cells: Sequence[str]) -> bool:
    return len(set(cells)) == len(cells) and ("0" in cells or "1" in cells)


def _counts_up(numbers: Sequence[str]) -> bool:
    """Whether they are 0 to n - 1, or 1 to n, in any order."""
    found = sorted(int(number) for number in numbers if re.fullmatch(r"\d{1,9}", number))
    count = len(numbers)
    return count > 0 and found in (list(range(count)), list(range(1, count + 1)))


def _in_order(path: Path, numbered: Numbered) -> tuple[str, ...]:
    """A label without a name keeps its output, under its number."""
    numbers = [whole_number(number.strip()) for number, _ in numbered]
    if not _counts_up(numbers):
        raise InputError(
            f"{path.name} has to number its labels from 0 to {len(numbered) - 1}, each once."
        )
    tidy = (" ".join(name.split()) for _, name in numbered)
    names = dict(zip(map(int, numbers), tidy, strict=True))
    return tuple(names[number] or f"class {index}" for index, number in enumerate(sorted(names)))


def _within_limits(labels: tuple[str, ...]) -> tuple[str, ...]:
    if len(labels) > MAX_LABELS or any(len(label) > MAX_LABEL_LENGTH for label in labels):
        raise InputError(
            f"The limit is {MAX_LABELS:,} labels of {MAX_LABEL_LENGTH} characters each."
        )
    return labels
