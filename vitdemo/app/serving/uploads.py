"""Visitors' files leave the disk and the memory in time, and their places stay the server's."""

import gc
import os
import re
import shutil
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gradio.utils import get_upload_folder

from vitdemo.api.models import forget
from vitdemo.views.wire import PACKED, Json

# In seconds. Together they stay under the two hours that the page promises.
FILE_LIFETIME = 80 * 60
RESULT_LIFETIME = 25 * 60  # of a result that came of a visitor's files
SWEEP_EVERY = 5 * 60


class Uploads:
    """Gradio deletes the uploaded files. This deletes what was made of them."""

    def __init__(self) -> None:
        self._files: set[Path] = set()
        self._scratch_folders: set[Path] = set()
        self._lock = threading.Lock()

    def watch(self, files: Iterable[Path], scratch: Path) -> None:
        with self._lock:
            self._files.update(files)
            self._scratch_folders.add(scratch)

    def sweep(self) -> None:
        """Deletes old unpacked sets and trained models, and unloads what has lost its files."""
        with self._lock:
            gone = {place for place in self._files | self._scratch_folders if not place.exists()}
            self._files -= gone
            self._scratch_folders -= gone
            folders = list(self._scratch_folders)
        for folder in folders:
            with suppress(FileNotFoundError):  # its visitor may leave at this moment
                old = list(filter(has_expired, folder.iterdir()))
                for each in old:
                    shutil.rmtree(each, ignore_errors=True)
                gone.update(old)
        for place in gone:
            forget(place)
        if gone:
            gc.collect()  # a model's hooks can refer to it in a cycle


def has_expired(path: Path) -> bool:
    return not path.exists() or time.time() - path.stat().st_mtime > FILE_LIFETIME


def without_folders(value: Json, *, scratch: Path | None, named: Iterable[Path]) -> Json:
    """Text or JSON in which each path of the server is cut down to what a visitor knows.

    An upload keeps its file's name. Each of the `named` paths keeps its last part.
    """
    separator = re.escape(os.sep)
    holders = [Path(get_upload_folder()), *([scratch] if scratch else [])]
    # Both keep each thing in a folder with a meaningless name.
    patterns = [rf"{re.escape(str(each))}{separator}(\w+{separator})?" for each in holders]
    for path in named:
        if path.is_absolute() and len(path.parts) > 2:
            folder, name = re.escape(str(path.parent)), re.escape(path.name)
            patterns.append(f"{folder}{separator}(?={name})")
    hidden = re.compile("|".join(patterns))

    def cut(value: Json) -> Json:
        if isinstance(value, str):
            return hidden.sub("", value)
        if isinstance(value, dict) and not value.keys() & PACKED:
            return {key: cut(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(cut, value))
        return value

    return cut(value)
