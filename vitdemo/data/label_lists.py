"""Lists of labels: typed, or in a file."""

import json
import re
from pathlib import Path

from vitdemo.data.tables import LABEL_COLUMN, read_table, read_text
from vitdemo.errors import InputError

MAX_LABELS, MAX_LABEL_LENGTH = 25_000, 500
MAX_BYTES = MAX_LABELS * MAX_LABEL_LENGTH
SUFFIXES = (".txt", ".csv", ".tsv", ".json")
NAME_COLUMN = ("name", "classname", *LABEL_COLUMN)
INDEX_COLUMN = ("index", "classindex", "idx", "classid", "labelid", "id")


def split_labels(text: str) -> tuple[str, ...]:
    """Labels typed with commas or on lines of their own, less blanks and repeats."""
    labels: dict[str, str] = {}
    for typed in re.split(r"[,，、\n]", text):
        if label := " ".join(typed.split()):
            labels.setdefault(label.casefold(), label)
    return _within_limits(tuple(labels.values()))


def typed_or_read(text: str) -> tuple[str, ...]:
    is_file = text.lower().endswith(SUFFIXES)
    return read_labels(Path(text).expanduser()) if is_file else split_labels(text)


def read_labels(path: Path) -> tuple[str, ...]:
    """A label to a line, a CSV with a label column, or JSON. Repeats stay: ImageNet has some."""
    if path.is_file() and (
        path.stat().st_size > MAX_BYTES or read_text(path).count("\n") > 10 * MAX_LABELS
    ):
        raise InputError(f"{path.name} is too long. The limit is {MAX_LABELS:,} labels.")
    if path.suffix.lower() == ".txt":
        lines = filter(None, map(str.strip, read_text(path).split("\n")))
        numbered = [(str(place), line) for place, line in enumerate(lines)]
    elif path.suffix.lower() == ".json":
        numbered = _from_json(path)
    else:
        rows = read_table(path, {"label": NAME_COLUMN}, optional={"index": INDEX_COLUMN})
        numbered = [(index or str(place), name) for place, (name, index) in enumerate(rows)]
    if not numbered:
        raise InputError(f"{path.name} holds no labels.")
    return _within_limits(_in_order(path, numbered))


def _from_json(path: Path) -> list[tuple[str, str]]:
    try:
        stored = json.loads(read_text(path))
        pairs = enumerate(stored) if isinstance(stored, list) else stored.items()
    except (json.JSONDecodeError, AttributeError) as error:
        raise InputError(
            f"{path.name} is not a JSON list or mapping of labels: {error}."
        ) from error
    by_name = isinstance(stored, dict) and all(isinstance(n, int) for n in stored.values())
    return [(str(b), str(a)) if by_name else (str(a), _name(path, b)) for a, b in pairs]


def _name(path: Path, value: object) -> str:
    """Keras gives each class as its WordNet id and its name."""
    name = value[1] if isinstance(value, list) and len(value) == 2 else value
    if not isinstance(name, str | int | float):
        raise InputError(f"{path.name} should give each class one name, and not {value!r:.40}.")
    return str(name)


def _in_order(path: Path, numbered: list[tuple[str, str]]) -> tuple[str, ...]:
    names = {re.sub(r"\.0+$", "", number): name for number, name in numbered}
    wanted = list(map(str, range(len(numbered))))
    if names.keys() != set(wanted):
        raise InputError(f"{path.name} has to number its labels from 0 to {wanted[-1]}, each once.")
    return tuple(names[number] for number in wanted)


def _within_limits(labels: tuple[str, ...]) -> tuple[str, ...]:
    if len(labels) > MAX_LABELS or any(len(label) > MAX_LABEL_LENGTH for label in labels):
        raise InputError(
            f"The limit is {MAX_LABELS:,} labels of {MAX_LABEL_LENGTH} characters each."
        )
    return labels
