"""How every output is written: its place is checked before the work, and it is written whole."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from platformdirs import user_cache_path

from vitdemo.errors import InputError

UNFINISHED = ".unfinished"  # it lies in a folder while files are being moved there


def cache_folder() -> Path:
    return Path(os.environ.get("VITDEMO_CACHE") or user_cache_path("vitdemo"))


def check_folder(folder: str | Path) -> Path:
    """Refuses a folder that cannot be made or written to. It makes nothing."""
    folder = Path(folder).expanduser()
    try:
        nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
        if not nearest.is_dir():
            raise InputError(f"Cannot write to {folder}: {nearest.name} is a file, not a folder.")
        folder.exists()  # a name that is too long raises here
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    return folder


def check_file(path: str | Path, inputs: Iterable[object] = ()) -> Path:
    """Refuses a file that cannot be written, or that is one of the paths among `inputs`."""
    path = Path(path).expanduser()
    check_folder(path.parent)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if path.exists() and any(_is_same_file(path, given) for given in inputs):
        raise InputError(f"{path} is one of the inputs, and would be lost. Name a new file.")
    return path


def check_empty_folder(folder: Path, keyword: str) -> None:
    """What a killed `atomic_folder` left does not count, so that its command can run again."""
    if not check_folder(folder).exists() or (folder / UNFINISHED).exists():
        return
    if not all(map(is_draft, folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Choose another place for {keyword}.")


def _is_same_file(path: Path, given: object) -> bool:
    if not isinstance(given, str | Path):
        return False
    with suppress(OSError, ValueError, RuntimeError):  # a model's name is no path
        place = Path(given).expanduser()
        is_of_model = path.name.endswith("config.json") and path.parent.samefile(place)
        return is_of_model or path.samefile(place)
    return False


def free_name(path: Path, start: bytes) -> Path:
    """A place for a file that the user did not name, so that it never replaces one of hers.

    It is `path`, or the first of NAME-2, NAME-3, … that is free or holds one of our files,
    which is known by how it starts.
    """
    for number in count(1):
        place = path.with_stem(f"{path.stem}-{number}") if number > 1 else path
        if not os.path.lexists(place):
            break
        if place.is_file():
            with place.open("rb") as file:
                if file.read(len(start)) == start:
                    break
    return place


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A hidden draft to write to, which takes the place of `path` once it is whole."""
    path = path.resolve()  # a link stays a link
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(_draft_name() + path.suffix)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """A hidden folder to write to, whose files go to `folder` once they are all there."""
    folder = folder.resolve()
    draft = (folder if folder.exists() else folder.parent) / _draft_name()
    try:
        draft.mkdir(parents=True)
        yield draft
        if not folder.exists():
            draft.rename(folder)
            return
        # It may be a mount or someone's working directory, so it stays.
        (folder / UNFINISHED).touch()
        files = filter(Path.is_file, draft.rglob("*"))
        for file in sorted(files, key=lambda file: -len(file.parts)):  # an index comes last
            (place := folder / file.relative_to(draft)).parent.mkdir(parents=True, exist_ok=True)
            file.replace(place)
        (folder / UNFINISHED).unlink()
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _draft_name() -> str:
    return f".{uuid.uuid4().hex[:8]}.draft"


def is_draft(path: Path) -> bool:
    """Whether `atomic` left it when it was killed. A folder of only these counts as empty."""
    return path.match(".????????.draft*")


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)
