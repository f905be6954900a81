"""Captions in COCO's and Karpathy's JSON, Flickr's lists, CSV, and `{image id: [captions]}`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from vitdemo.data.places import SPLIT_CALLED
from vitdemo.data.tables import FILE_COLUMN, read_json, read_table, read_text
from vitdemo.errors import InputError, some_of

COLUMNS = {
    "image": (*FILE_COLUMN, "id"),
    "caption": ("caption", "captions", "text", "comment", "sentence", "prediction"),
}
TOKEN_LINE = re.compile(r"^([^\t\n]+)#\d+\t *([^\t\n]+)$", re.MULTILINE)
# Flickr30k's results.csv quotes nothing, and one of its lines has lost the second bar.
BARRED_HEADER = re.compile(r"^ *image_name *\| *comment_number *\| *comment *$", re.M | re.I)
BARRED_LINE = re.compile(r"([^|]+?) *\| *\d+(?: *\| *| +)(.*\S)")


@dataclass(frozen=True)
class Entry:
    name: str  # the image's file, or else its id
    captions: tuple[str, ...]
    id: str | None = None
    split: str | None = None

    @property
    def aliases(self) -> list[str]:
        path = PureWindowsPath(self.name)  # it takes either kind of slash
        tails = ("/".join(path.parts[start:]) for start in range(len(path.parts)))
        names = (*tails, path.stem, self.id)
        return list(dict.fromkeys(name.casefold() for name in names if name))


def read_captions(path: Path) -> list[Entry]:
    """One entry for each image, in the file's order."""
    text = read_text(path).strip()
    if path.suffix.lower() == ".json":
        entries = _from_json(path, text)
    elif TOKEN_LINE.search(text):
        entries = _grouped(_lines(path, text, TOKEN_LINE, '"image.jpg#0", tab, caption'))
    elif header := BARRED_HEADER.search(text):
        below = "\n" * text.count("\n", 0, header.end()) + text[header.end() :]
        entries = _grouped(_lines(path, below, BARRED_LINE, '"image.jpg| 0| caption"'))
    else:
        entries = _grouped(read_table(path, COLUMNS))
    if not entries:
        raise InputError(f"{path.name} holds no captions.")
    return entries


def paired(predictions: Sequence[Entry], references: Sequence[Entry]) -> list[tuple[str, Entry]]:
    """Each predicted caption with its image's references, found by file name or by id."""
    uses = Counter(alias for entry in references for alias in entry.aliases)
    known = {alias: entry for entry in references for alias in entry.aliases if uses[alias] == 1}
    found = [next((known[a] for a in entry.aliases if a in known), None) for entry in predictions]
    if lost := [entry.name for entry, match in zip(predictions, found, strict=True) if not match]:
        raise InputError(f"These predicted images have no references: {some_of(lost)}.")
    pairs = [(c, match) for e, match in zip(predictions, found, strict=True) for c in e.captions]
    matched = [(caption, match) for caption, match in pairs if match]
    if twice := [e.name for e, count in Counter(e for _, e in matched).items() if count > 1]:
        raise InputError(f"These images have more than one prediction: {some_of(twice)}.")
    return matched


def _grouped(pairs: Iterable[Sequence[Any]], files: dict[str, str] | None = None) -> list[Entry]:
    captions = defaultdict(list)
    for key, caption in pairs:
        captions[str(key)].append(" ".join(caption.split()))
    if files is None:
        return [Entry(key, tuple(texts)) for key, texts in captions.items()]
    return [Entry(files.get(key, key), tuple(texts), key) for key, texts in captions.items()]


def _lines(path: Path, text: str, form: re.Pattern[str], example: str) -> Iterable[Sequence[str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if match := form.fullmatch(line.strip()):
            yield match.groups()
        elif line.strip("| \t"):
            raise InputError(f"Line {number} of {path.name} is not {example}.")


def _from_json(path: Path, text: str) -> list[Entry]:
    stored = read_json(path, text)
    try:
        if isinstance(stored, list):
            return _grouped((row["image_id"], row["caption"]) for row in stored)
        if "annotations" in stored:
            files = {str(row["id"]): row["file_name"] for row in stored.get("images", ())}
            rows = stored["annotations"]
            return _grouped(((row["image_id"], row["caption"]) for row in rows), files)
        if isinstance(images := stored.get("images"), list):
            return list(map(_karpathys if "model" not in stored else _our_own, images))
        listed = {key: [v] if isinstance(v, str) else v for key, v in stored.items()}
        return _grouped((key, caption) for key, texts in listed.items() for caption in texts)
    except KeyError as error:
        raise InputError(f"A record in {path.name} has no {error}.") from error
    except (TypeError, AttributeError) as error:
        forms = "COCO's captions or results, or {image id: [captions]}"
        raise InputError(f"{path.name} should hold {forms}, each caption as text.") from error


def _karpathys(image: dict[str, Any]) -> Entry:
    captions = tuple(" ".join(sentence["raw"].split()) for sentence in image["sentences"])
    number, split = image.get("cocoid", image.get("imgid")), image.get("split", "").strip().lower()
    if split and split not in SPLIT_CALLED:
        raise InputError(
            f'{image["filename"]} is in the split "{split}", and not train, val or test.'
        )
    return Entry(
        image["filename"],
        captions,
        None if number is None else str(number),
        SPLIT_CALLED.get(split),
    )


def _our_own(image: dict[str, Any]) -> Entry:
    """The best caption, in what `caption --json` prints."""
    return Entry(image["file"], (image["captions"][0]["text"],))
