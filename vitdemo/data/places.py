"""Finding a set's files: built-in names, zips, and the images under a folder."""

import hashlib
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from glob import escape
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from vitdemo.data import cifar10, samples
from vitdemo.data.archive import is_system_file, unpack
from vitdemo.data.depth import SharedRange, Values
from vitdemo.data.images import SUFFIXES, deep_values_of
from vitdemo.data.names import composed, folded
from vitdemo.errors import InputError, some_of
from vitdemo.storage import check_finished, writing

BUNDLED, BUNDLED_200 = "cifar10-samples", "cifar10-200"
CIFAR10_TEST, CIFAR10_TRAIN = "cifar10", "cifar10-train"
AS_CLASSES = "classes"
SPLIT_NAMES = {
    "train": ("train", "training", "trainval", "restval"),
    "val": ("val", "valid", "validation", "dev", "eval", "evaluation"),
    "test": ("test", "testing", "holdout", "heldout"),
}
SPLIT_CALLED = {name: split for split, names in SPLIT_NAMES.items() for name in names}


def words_in(name: str) -> list[str]:
    """Those of "seg_train", "TestSet" or "val2017"."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    return [re.sub(r"(?<=...)(set|data|images)$", "", word) for word in words]


def split_in(name: str) -> str | None:
    found = {SPLIT_CALLED[word] for word in words_in(name) if word in SPLIT_CALLED}
    return found.pop() if len(found) == 1 else None


def with_columns(source: str | Path) -> tuple[str | Path, tuple[str, ...]]:
    """`list.csv#image,diagnosis` names the columns of the file and the label.

    `folder#classes` says that the folders in it are classes, whatever they hold.
    """
    path, mark, columns = str(source).rpartition("#")
    if not mark or os.path.lexists(source):
        return source, ()
    if columns == AS_CLASSES:
        return path, (AS_CLASSES,)
    if not Path(path).expanduser().exists():
        return source, ()
    if len(names := tuple(map(str.strip, columns.split(",")))) != 2:
        raise InputError(f'After # come two columns, as in "{Path(path).name}#file,label".')
    return path, names


def locate(source: str | Path, scratch: Path | None = None) -> Path:
    """A folder or a list's file. A zip is unpacked once, into `scratch` or a temporary folder."""
    path = Path(with_columns(source)[0]).expanduser()
    if path.is_file() and path.suffix.lower() == ".zip":
        return _unpacked(path, scratch or temporary_folder())
    if path.exists():
        check_finished(path)
        return path
    if source == BUNDLED:
        return samples.CIFAR10
    if source == BUNDLED_200:
        return locate(samples.CIFAR10_200)
    if source in (CIFAR10_TEST, CIFAR10_TRAIN):
        return cifar10.class_folders(train=source == CIFAR10_TRAIN)
    raise InputError(
        f"{source} is not a folder or a file, nor {BUNDLED}, {BUNDLED_200} or cifar10."
    )


def is_downloaded(name: str) -> bool:
    """Whether one of the two sets that torchvision downloads is here already."""
    return cifar10.folder_of(train=name == CIFAR10_TRAIN).is_dir()


def subfolders(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_dir() and not is_system_file(p.name))


def images_under(folder: Path) -> list[Path]:
    depth = len(folder.parts)
    return [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES and not any(map(is_system_file, path.parts[depth:]))
    ]


def range_under(folders: Iterable[Path]) -> SharedRange:
    """One range for the deep images of all splits, so that no sample or split is read otherwise."""
    return SharedRange(partial(_deep_values_under, tuple(dict.fromkeys(folders))))


def _deep_values_under(folders: tuple[Path, ...]) -> Iterator[Values]:
    for folder in folders:
        yield from deep_values_of(images_under(folder))


class ImageIndex:
    """The images under a folder, by the names that a list gives them. It never looks outside."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._named = defaultdict(list)
        for image in images_under(root):
            for name in (image.name, image.stem):
                self._named[folded(name)].append(image)

    def has(self, name: str) -> bool:
        return bool(self._candidates(name)[1])

    def _candidates(self, name: str) -> tuple[PureWindowsPath, list[Path]]:
        """Label Studio lists an address, and puts eight characters before an upload's name."""
        for form in (name, plain := unquote(name), re.sub(r"(^|/)[0-9a-f]{8}-", r"\1", plain)):
            wanted = _any_system(form)
            if found := self._named.get(folded(wanted.name), []):
                break
        return wanted, found

    def find(self, name: str, split: str | None = None) -> Path | None:
        """Among several of one name, that in the folder of its `split`."""
        wanted, found = self._candidates(name)
        # Folders in the name count as far as they exist here: a list may come from another machine.
        tails = (wanted.parts[start:-1] for start in range(bool(wanted.anchor), len(wanted.parts)))
        for tail in filter(None, tails):
            pattern = escape("/".join(tail)) + "/*"
            inside = [path for path in found if _any_system(path).match(pattern)]
            if inside or self._has_folder(tail):
                found = inside
                break
        if split and len(found) > 1:
            own = [p for p in found if split_in(p.relative_to(self.root).parts[0]) == split]
            found = own or found
        if len(found) > 1:  # on Linux, a.jpg and A.jpg may lie side by side
            found = [path for path in found if composed(path.name) == wanted.name] or found
        if len(found) > 1:
            both = some_of((path.relative_to(self.root) for path in found), 2)
            raise InputError(f"{name} could be {both}. Give its folder too.")
        return found[0] if found else None

    def _has_folder(self, parts: tuple[str, ...]) -> bool:
        forms = (unicodedata.normalize(form, "/".join(parts)) for form in ("NFC", "NFD"))
        return any(os.path.isdir(self.root / form) for form in forms)  # noqa: PTH112


def _any_system(path: str | Path) -> PureWindowsPath:
    """It takes either kind of slash and either Unicode form, and ignores letter case."""
    return PureWindowsPath(composed(str(path)))


def temporary_folder() -> Path:
    """It lasts as long as the process."""
    return Path(_temporary().name)


@cache
def _temporary() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="vitdemo-")


def unpacked_once(
    files: Sequence[Path], scratch: Path, write: Callable[[Path], None], *, part: str = ""
) -> Path:
    """The folder that `write` has filled from these files, or a `part` of them, as they now are."""
    stamps = [(file.resolve(), file.stat().st_mtime_ns) for file in files]
    key = repr((stamps, part)).encode(errors="surrogateescape")
    folder = scratch / hashlib.sha256(key).hexdigest()[:16] / files[0].name
    if not folder.is_dir():
        with writing(scratch), TemporaryDirectory(dir=scratch) as draft:
            folder.parent.mkdir(exist_ok=True)
            (whole := Path(draft, "whole")).mkdir()
            write(whole)
            if not folder.is_dir():  # another thread may have been quicker
                whole.rename(folder)
    return folder


def _unpacked(archive: Path, scratch: Path) -> Path:
    folder = unpacked_once([archive], scratch, partial(unpack, archive))
    # Zipping a folder puts that folder inside. A lone class or split is no such wrapper.
    while len(inside := subfolders(folder)) == 1 and not _has_list(folder):
        is_split = inside[0].name.lower() in SPLIT_CALLED
        if is_split or not (subfolders(inside[0]) or _has_list(inside[0])):
            break
        folder = inside[0]
    return folder


def _has_list(folder: Path) -> bool:
    return any(
        file.suffix.lower() in (".csv", ".tsv", ".jsonl", ".json") for file in folder.iterdir()
    )
