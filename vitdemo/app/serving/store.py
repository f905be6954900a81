"""The last replies of finished work. They are found again without loading any model."""

import hashlib
import json
import threading
from dataclasses import replace
from functools import cache
from pathlib import Path

from cachetools import TTLCache
from pydantic import TypeAdapter

import vitdemo
from vitdemo.api import cache as disk
from vitdemo.app.serving.context import OWN
from vitdemo.app.serving.replies import Reply
from vitdemo.app.serving.worker import Request
from vitdemo.views.wire import encode

PACKAGE = Path(vitdemo.__file__).parent
MAX_BYTES = 100_000_000
HOUR = 3600
_REPLY = TypeAdapter(Reply)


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
    context, text = request.context, json.dumps(encode(request.arguments), sort_keys=True)
    own = context.own if OWN in text else None
    arguments = json.loads(text, parse_int=float)  # a browser sends 1.0 as 1
    work = (package_digest(), request.work.__module__, request.work.__name__)
    return disk.key_of(
        (work, arguments, context.photo.digest, own, context.scratch, context.device)
    )


class Store:
    """What comes of a visitor's own files is held for an hour, and never written to disk."""

    def __init__(self) -> None:
        self._held: TTLCache[str, bytes] = TTLCache(MAX_BYTES, HOUR, getsizeof=len)
        self._lock = threading.Lock()

    def get(self, key: str) -> Reply | None:
        with self._lock:
            entry = self._held.get(key)
        if entry := entry or disk.read(key):
            reply = _REPLY.validate_json(entry)
            if reply.validity and reply.validity.holds():
                return replace(reply, update=replace(reply.update, cached=True))
        return None

    def put(self, key: str, request: Request, reply: Reply) -> None:
        if not reply.validity or len(entry := _REPLY.dump_json(reply)) > MAX_BYTES:
            return
        context = request.context
        if reply.validity.public and context.photo.is_example and not context.scratch:
            disk.write(key, entry)
        else:
            with self._lock:
                self._held[key] = entry
