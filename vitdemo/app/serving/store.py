"""The last replies of finished work. They are found again without loading any model."""

import hashlib
import json
import threading
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cachetools import TTLCache
from pydantic import TypeAdapter

import vitdemo
from vitdemo.api import cache as disk
from vitdemo.app.serving.context import OWN
from vitdemo.app.serving.replies import Reply, Validity
from vitdemo.app.serving.uploads import RESULT_LIFETIME
from vitdemo.app.serving.worker import Request
from vitdemo.views.wire import Json, Update, encode

PACKAGE = Path(vitdemo.__file__).parent
MAX_BYTES = 100_000_000
_ENTRY = TypeAdapter(tuple[Update, Json, Validity])  # the parts of a reply that go to disk


@cache
def package_digest() -> str:
    """Of every file that can shape a reply: code, templates, styles, modules and samples."""
    hashed = hashlib.sha256(bytes(PACKAGE))  # a reply may hold the paths of samples
    for path in sorted(PACKAGE.rglob("*")):
        name = path.relative_to(PACKAGE)
        # A wheel carries the checkpoints too, and each reply has the stamps of those that it used.
        if path.is_file() and not {"__pycache__", "checkpoints"} & set(name.parts):
            hashed.update(bytes(name) + hashlib.sha256(path.read_bytes()).digest())
    return hashed.hexdigest()


def key_of(request: Request) -> str:
    context = request.context
    text = json.dumps(encode(request.arguments), sort_keys=True, default=str)
    operators = context.own if OWN in text else None
    hers = (context.her_models, context.her_sets, context.scratch, context.local)
    arguments = json.loads(text, parse_int=float)  # a browser sends 1.0 as 1
    work = (package_digest(), request.work.__module__, request.work.__name__)
    return disk.key_of((work, arguments, context.photo.digest, operators, hers, context.device))


def _is_private(request: Request) -> bool:
    return bool(request.context.scratch) or not request.context.photo.is_example


class _Held(NamedTuple):
    reply: Reply
    size: int


class Store:
    """What comes of a visitor's own files is held in memory for a while, and never on disk."""

    def __init__(self) -> None:
        self._held: TTLCache[str, _Held] = TTLCache(
            MAX_BYTES, RESULT_LIFETIME, getsizeof=lambda held: held.size
        )
        self._lock = threading.Lock()

    def get(self, key: str, request: Request) -> Reply | None:
        with self._lock:
            held = self._held.get(key)
        reply = held.reply if held else None
        if not held and not _is_private(request) and (entry := disk.read(key)):
            reply = Reply(*_ENTRY.validate_json(entry))
        if reply and reply.validity and reply.validity.holds():
            return replace(reply, update=replace(reply.update, cached=True))
        return None

    def put(self, key: str, request: Request, reply: Reply) -> None:
        if not reply.validity:
            return
        entry = _ENTRY.dump_json((reply.update, reply.saved, reply.validity))
        if len(entry) > MAX_BYTES:
            return
        if reply.validity.public and not _is_private(request):
            disk.write(key, entry)
        else:
            with self._lock:
                self._held[key] = _Held(reply, len(entry))

    def expire(self) -> None:
        """By itself, the cache drops old entries only when a new one comes."""
        with self._lock:
            self._held.expire()
