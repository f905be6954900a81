"""Unpacking a zip of images, as macOS and Windows make them."""

import shutil
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from vitdemo.data.images import SUFFIXES
from vitdemo.errors import InputError
from vitdemo.storage import UNFINISHED, unfinished

MAX_FILES, MAX_GB = 200_000, 8
WANTED = SUFFIXES | {".csv", ".tsv", ".txt", ".json", ".jsonl"}
_ENCRYPTED, _UTF8 = 0x1, 0x800


def is_system_file(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def unpack(archive: Path, folder: Path) -> None:
    """Writes images and lists alone, and only ever as plain files inside `folder`."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            _check_limits(archive, members := zipped.infolist())
            for member, path in [(member, _path(archive, member)) for member in members]:
                if path.name == UNFINISHED:
                    raise unfinished(archive.name)
                if any(map(is_system_file, path.parts)):
                    continue
                target = folder.joinpath(*path.parts)
                if member.filename.endswith(("/", "\\")):
                    target.mkdir(parents=True, exist_ok=True)  # a class may have no images
                elif path.suffix.lower() in WANTED:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with zipped.open(member) as source, target.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{archive.name} cannot be read as a zip: {error}.") from error
    except OSError as error:
        raise InputError(f"{archive.name} cannot be unpacked: {error.strerror}.") from error


def _check_limits(archive: Path, members: list[zipfile.ZipInfo]) -> None:
    """zipfile never reads past the sizes that a zip declares, so they can be trusted."""
    if len(members) > MAX_FILES:
        raise InputError(f"{archive.name} has more than {MAX_FILES:,} files. Take a sample.")
    if sum(member.file_size for member in members) > MAX_GB * 10**9:
        raise InputError(f"{archive.name} unpacks to more than {MAX_GB} GB. Take a sample.")
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise InputError(f"{archive.name} has a password. Zip the folder without one.")


def _path(archive: Path, member: zipfile.ZipInfo) -> PureWindowsPath:
    name = member.filename
    if not member.flag_bits & _UTF8:  # macOS writes UTF-8 and does not say so
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    path = PureWindowsPath(name)  # PowerShell writes backslashes
    if path.anchor or ".." in path.parts:
        raise InputError(f"{archive.name} has a file that lies outside its folder: {name}.")
    return path
