"""Finished results, kept on disk. An entry that is missing or damaged is computed again.

A cache that cannot be read or written never costs the user a result.
"""

import gzip
import hashlib
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from diskcache import Cache, Timeout
from pydantic import ConfigDict, TypeAdapter

from vitdemo.attacks.plan import Plan, Sweep, attack_set
from vitdemo.storage import cache_folder

FORMAT_VERSION = 3  # raise it when the attack changes, so that its old results are not served
MAX_BYTES = 500_000_000
_FAULTS = (OSError, EOFError, zlib.error, sqlite3.Error, Timeout)
_SWEEP = TypeAdapter(
    tuple[Sweep], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
)


def key_of(identity: object) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()


def read(key: str) -> bytes | None:
    with suppress(*_FAULTS), _opened() as cache:
        return gzip.decompress(cache.get(key, b"")) or None  # which verifies a checksum
    return None


def write(key: str, entry: bytes) -> None:
    with suppress(*_FAULTS), _opened() as cache:
        cache.set(key, gzip.compress(entry, compresslevel=1))


@contextmanager
def _opened() -> Iterator[Cache]:
    folder = cache_folder() / f"results-v{FORMAT_VERSION}"
    try:
        with Cache(folder, size_limit=MAX_BYTES, eviction_policy="least-recently-used") as cache:
            yield cache
    except sqlite3.DatabaseError as error:
        if not isinstance(error, sqlite3.OperationalError):  # damaged, and not merely locked
            shutil.rmtree(folder)
        raise


def key_of_attack(plan: Plan) -> str:
    items = [(item.number, item.digest, item.target) for item in plan.items]
    choices = (plan.native, plan.kept, plan.goal, plan.settings)
    return key_of((plan.model.fingerprint(), items, choices))


def cached_attack(plan: Plan) -> Iterator[Sweep]:
    """`attack_set`, unless it has run to the end on this model, these pixels and these settings."""
    if plan.model.source is None:  # a wrapped module's code may have changed in any way
        yield from attack_set(plan)
        return
    key = key_of_attack(plan)
    if stored := read(key):
        yield replace(_SWEEP.validate_json(stored)[0], cached=True)
        return
    for sweep in attack_set(plan):
        yield sweep
    if sum(len(outcome.change or b"") for outcome in sweep.outcomes) < MAX_BYTES / 10:
        write(key, _SWEEP.dump_json((sweep,)))
