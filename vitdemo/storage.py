"""How every output is written: its place is checked and claimed first, and it is written whole."""

import errno
import hashlib
import inspect
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from itertools import count, takewhile
from pathlib import Path
from typing import IO, ParamSpec, Protocol, TypeVar, runtime_checkable

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from vitdemo.errors import InputError
from vitdemo.progress import is_first_process

UNFINISHED = ".unfinished"  # it lies in a folder while files are moved there, and lists them
MODEL_FILE = re.compile(
    r".*config\.json|.*\.(safetensors|bin|index\.json)|resume\.pt"
    r"|(tokenizer|vocab|special_tokens_map|added_tokens)\.json"
)
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
BLOCK = 2**20  # bytes

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def cache_folder() -> Path:
    return Path(os.environ.get("VITDEMO_CACHE") or user_cache_path("vitdemo"))


def safe_name(text: str) -> str:
    """Any text as the name of a file or folder that is not hidden, and that Windows can hold."""
    name = re.sub(r'^\.|[/\\:*?"<>|\x00-\x1f]|[. ]$', "_", text)
    is_device = re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name, re.IGNORECASE)
    return f"_{name}" if is_device or not name else name


# Checking a place


@runtime_checkable
class ReadFromFiles(Protocol):
    @property
    def files(self) -> Iterable[Path]: ...


def input_paths(inputs: Iterable[object]) -> tuple[Path, ...]:
    """The paths among `inputs`, and the files of the sets among them. The rest is passed over."""
    paths: list[Path] = []
    for given in inputs:
        if isinstance(given, str | Path):
            paths.append(Path(os.path.expanduser(given)).absolute())  # noqa: PTH111
        elif isinstance(given, list | tuple):
            paths += input_paths(given)
        elif isinstance(given, ReadFromFiles):
            paths += input_paths(given.files)
    return tuple(paths)


def check_folder(folder: str | Path) -> Path:
    """Refuses a folder that cannot be made or written to. It leaves nothing behind."""
    folder = Path(folder).expanduser()
    with writing(folder):
        nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
        if not nearest.is_dir():
            raise InputError(f"Cannot write to {folder}: {nearest.name} is a file, not a folder.")
        folder.exists()  # a name that is too long raises here
        # On Windows, tempfile would go on trying other names for hours.
        trial = nearest / _draft_name()
        trial.touch()
        trial.unlink()
    return folder


def check_file(path: str | Path, inputs: Iterable[object] = ()) -> Path:
    """Refuses a file that cannot be written, or that is one of the `inputs`."""
    path = Path(path).expanduser()
    check_folder(path.parent)
    with writing(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file.")
        if path.is_file():
            if any(_belongs_to(path, given) for given in input_paths(inputs)):
                raise InputError(
                    f"{path} is one of the inputs, and would be lost. Name a new file."
                )
            path.open("r+b").close()  # it may be read-only, or open in Excel
    return path


def check_empty_folder(folder: Path, keyword: str) -> None:
    """What a killed `atomic_folder` left does not count, so that its command can run again."""
    if not check_folder(folder).exists() or (folder / UNFINISHED).exists():
        return
    if not all(map(is_draft, folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Choose another place for {keyword}.")


def check_finished(path: Path) -> None:
    """Refuses to read from a folder into which a killed `atomic_folder` moved only some files."""
    inside = [mark.parent for mark in path.glob(f"*/{UNFINISHED}")]
    for folder in (path, *path.absolute().parents, *inside):
        if os.path.lexists(folder / UNFINISHED):
            raise unfinished(folder.name or str(folder))


def unfinished(name: str) -> InputError:
    return InputError(
        f"{name} is unfinished: the command that wrote it was stopped, and some of its files are "
        "missing. Run that command again."
    )


def _belongs_to(file: Path, given: Path) -> bool:
    """Whether it is that file, under any name, or is a part of the model in that folder."""
    with suppress(OSError, ValueError):  # a model's name is no path
        if MODEL_FILE.fullmatch(file.name) and file.parent.samefile(given):
            return True
        return file.samefile(given)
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


# Claiming a place


@contextmanager
def claim(place: str | Path | None) -> Iterator[None]:
    """Keeps a file or folder for this run alone. A second run that claims it is refused at once.

    Check that the place is free inside the claim, and not before it. The lock is the operating
    system's, so it ends with the process, however that ends.
    """
    if not place or not is_first_process():
        yield
        return
    target = Path(place).expanduser().resolve()
    # The lock lies beside the place, so that machines which share the disk share the lock.
    is_mount = os.path.isdir(target) and not os.access(target.parent, os.W_OK)  # noqa: PTH112
    folder = check_folder(target if is_mount else target.parent)
    new_folders = list(takewhile(lambda each: not each.exists(), (folder, *folder.parents)))
    name = hashlib.sha256(os.fsencode(target.name.casefold())).hexdigest()[:8]
    lock_file = folder / f".{name}.draft.lock"
    lock = FileLock(lock_file, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run is writing to {place}. Wait for it, or choose another place."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):
            lock_file.unlink()
        lock.release()
        for each in new_folders:
            with suppress(OSError):  # it stays if anything was written there
                each.rmdir()


def claims(
    *keywords: str,
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    """Makes a verb `claim` the places that these of its arguments name, for as long as it runs."""

    def decorate(verb: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        @wraps(verb)
        def claiming(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
            given = inspect.signature(verb).bind(*args, **kwargs).arguments
            with ExitStack() as claimed:
                for keyword in keywords:
                    claimed.enter_context(claim(given.get(keyword)))
                return verb(*args, **kwargs)

        return claiming

    return decorate


# Writing


@contextmanager
def writing(place: Path) -> Iterator[None]:
    """Turns the operating system's refusal into a message."""
    try:
        yield
    except OSError as error:
        raise _cannot_write(place, error) from error


def _cannot_write(place: Path, error: OSError) -> InputError:
    if error.errno in NO_ROOM:
        return InputError(f"Cannot write to {place}: the disk is full. Free some space.")
    message = f"Cannot write to {place}: {error.strerror or error}."
    if isinstance(error, PermissionError) and os.path.isfile(place):  # noqa: PTH113
        message += " It may be read-only, or open in another program."
    return InputError(message)


@contextmanager
def _while_there_is_room(place: Path, draft: Path) -> Iterator[None]:
    """torch and safetensors hide a full disk in errors of their own, so a write is tried."""
    try:
        yield
    except InputError:
        raise
    except Exception as failure:
        if isinstance(failure, OSError) and failure.errno in NO_ROOM:
            raise _cannot_write(place, failure) from failure
        if found := re.search(r"\(os error (\d+)\)", str(failure)):
            number = int(found[1])
            raise _cannot_write(place, OSError(number, os.strerror(number))) from failure
        with writing(place), draft.open("ab") as file:
            file.write(bytes(BLOCK))
        raise


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A hidden draft to write to, which takes the place of `path` once it is whole."""
    target = path.resolve()  # a link stays a link
    with writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(_draft_name() + target.suffix)
    try:
        with _while_there_is_room(_without_drafts(path), draft):
            yield draft
        with writing(path):
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """A hidden folder to write to, whose files go to `folder` once they are all there."""
    target = folder.resolve()
    draft = (target if target.exists() else target.parent) / _draft_name()
    try:
        with writing(folder):
            draft.mkdir(parents=True)
        with _while_there_is_room(folder, draft / _draft_name()):
            yield draft
        with writing(folder):
            if target.exists():  # it may be a mount or someone's working directory, so it stays
                _move_files(draft, target)
            else:
                draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _move_files(draft: Path, folder: Path) -> None:
    """What an earlier move left when it was killed is removed, so that two runs never mix."""
    mark = folder / UNFINISHED
    earlier = set(json.loads(mark.read_bytes() or "[]")) if mark.exists() else set()
    names = {file.relative_to(draft).as_posix() for file in draft.rglob("*") if file.is_file()}
    write_bytes(mark, json.dumps(sorted(earlier | names)).encode())
    for name in sorted(names, key=lambda name: (-name.count("/"), name)):  # an index comes last
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    if stale := earlier - names:
        for file in list(folder.rglob("*")):
            if file.relative_to(folder).as_posix() in stale:
                file.unlink()
    mark.unlink()


def _draft_name() -> str:
    return f".{uuid.uuid4().hex[:8]}.draft"


def is_draft(path: Path) -> bool:
    """Whether a killed run left it. A folder of only these counts as empty."""
    return path.match(".????????.draft*")


def _without_drafts(path: Path) -> Path:
    """For a message: a file in a draft folder goes by the folder in which that draft lies."""
    return next((each.parent for each in path.parents if is_draft(each)), path)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


@contextmanager
def scratch_file(size: int) -> Iterator[IO[bytes]]:
    """A temporary file to map into memory. All its room is taken now.

    A mapped file that meets a full disk later would kill the process with SIGBUS.
    """
    folder = Path(tempfile.gettempdir())
    no_room = InputError(
        f"This needs {size / 10**6:,.0f} MB of temporary space, and the disk of {folder} is too "
        "full for that. Free some space, or set TMPDIR to a folder on another disk."
    )
    if shutil.disk_usage(folder).free < size:
        raise no_room
    with tempfile.TemporaryFile(buffering=0) as file:
        try:
            while (left := size - file.tell()) > 0:
                file.write(bytes(min(left, BLOCK)))
        except OSError as error:
            raise no_room from error
        yield file
