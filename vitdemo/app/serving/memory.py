"""The last messages of finished work. They are found again without loading any model."""

import json
import threading
from functools import cache
from pathlib import Path

from cachetools import TTLCache

import vitdemo
from vitdemo.api import cache as disk
from vitdemo.app.serving.work import OWN, Message, Request
from vitdemo.models.catalog import stamp

MAX_BYTES = 100_000_000
HOUR = 3600


@cache
def _code() -> str:
    package = Path(vitdemo.__file__).parent
    return disk.key_of([package, *(path.read_bytes() for path in sorted(package.rglob("*.py")))])


def key_of(request: Request) -> str:
    ask, chosen = request.ask, json.dumps([request.values, request.ask.choice], sort_keys=True)
    own = ask.own if OWN in chosen else None
    numbers_alike = json.loads(chosen, parse_int=float)  # a browser sends 1.0 as 1
    work = (_code(), request.work.__module__, request.work.__name__)
    return disk.key_of((work, numbers_alike, ask.photo.digest, own, ask.scratch, ask.device))


class Memory:
    """What comes of a visitor's own files is held for an hour, and never written to disk."""

    def __init__(self) -> None:
        self._held: TTLCache[str, bytes] = TTLCache(MAX_BYTES, HOUR, getsizeof=len)
        self._lock = threading.Lock()

    def recall(self, key: str) -> Message | None:
        with self._lock:
            entry = self._held.get(key)
        message = json.loads(entry or disk.read(key) or "null")
        if message and all(stamp(n) == then for n, then in message["holds"]["stamps"].items()):
            return message | {"cached": True}
        return None

    def store(self, key: str, request: Request, message: Message) -> None:
        if not message.get("holds") or len(entry := json.dumps(message).encode()) > MAX_BYTES:
            return
        if message["holds"]["lasting"] and request.ask.photo.is_example and not request.ask.scratch:
            disk.write(key, entry)
        else:
            with self._lock:
                self._held[key] = entry
