"""Finished results, kept on disk. An entry that is missing or damaged is computed again."""

import gzip
import hashlib
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from vitdemo.api.models import image_model
from vitdemo.attacks.plan import Plan, Sweep, attack_set
from vitdemo.storage import atomic, cache_folder

FORMAT_VERSION = 1  # raise it when the attack changes, so that its old results are not served
MOST_BYTES = 500_000_000
_SWEEP = TypeAdapter(Sweep)


def key_of(identity: object) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()


def _path(key: str) -> Path:
    return cache_folder() / f"results-v{FORMAT_VERSION}" / f"{key}.json.gz"


def read(key: str) -> bytes | None:
    try:
        entry = gzip.decompress(_path(key).read_bytes())  # which verifies a checksum
    except (OSError, EOFError, zlib.error):
        return None
    with suppress(OSError):
        _path(key).touch()
    return entry or None


def write(key: str, entry: bytes) -> None:
    """Stores an entry, and drops the least recently used ones beyond `MOST_BYTES`."""
    with suppress(OSError):  # a cache that cannot be written must not cost the user the result
        with atomic(_path(key)) as draft:
            draft.write_bytes(gzip.compress(entry, compresslevel=1))
        files, total = {path: path.stat() for path in draft.parent.glob("[!.]*")}, 0
        for path in sorted(files, key=lambda path: -files[path].st_mtime_ns):
            if (total := total + files[path].st_size) > MOST_BYTES:
                path.unlink()


def cached_attack(plan: Plan) -> Iterator[Sweep]:
    """`attack_set`, unless it has run to the end on these weights, pixels and settings."""
    items = [(item.number, item.digest, item.target) for item in plan.items]
    key = key_of((image_model(plan.ref).fingerprint(), items, plan.native, plan.settings))
    if stored := read(key):
        yield replace(_SWEEP.validate_json(stored), cached=True)
        return
    for sweep in attack_set(plan):
        yield sweep
    write(key, _SWEEP.dump_json(sweep))
