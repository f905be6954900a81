"""Results, kept on disk. An entry that is missing or damaged is computed again.

A cache that cannot be read or written never costs the user a result.
"""

import gzip
import hashlib
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from diskcache import Cache, Timeout
from pydantic import ConfigDict, TypeAdapter

from vitdemo.attacks.outcome import Sweep
from vitdemo.attacks.plan import Plan
from vitdemo.attacks.run import attack_set
from vitdemo.storage import cache_folder

FORMAT_VERSION = 4  # raise it when the attack changes, so that its old results are not served
MAX_BYTES = 500_000_000
WRITING_SHARE = 0.2  # of an attack's time, at most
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


def stored_sweep(key: str) -> Sweep | None:
    """As far as the attack with this key has got. It need not be finished."""
    stored = read(key)
    return replace(_SWEEP.validate_json(stored)[0], cached=True) if stored else None


def cached_attack(
    plan: Plan, *, part: int | None = None, start: Sweep | None = None
) -> Iterator[Sweep]:
    """`attack_set`, going on from what is stored for this model, these pixels and these settings.

    The images that are settled are stored as it goes, so an attack that is stopped loses little.
    """
    if plan.model.source is None:  # a wrapped module's code may have changed in any way
        yield from attack_set(plan, part=part, start=start)
        return
    key = key_of_attack(plan)
    if start is None and (start := stored_sweep(key)):
        yield start
        if start.finished:
            return
    stored = len(start.outcomes) if start else 0
    next_write = 0.0
    for sweep in attack_set(plan, part=part, start=start):
        is_due = len(sweep.outcomes) != stored and time.perf_counter() >= next_write
        if is_due or sweep.finished:
            started = time.perf_counter()
            _store(key, sweep)
            stored = len(sweep.outcomes)
            next_write = started + (time.perf_counter() - started) / WRITING_SHARE
        yield sweep


def _store(key: str, sweep: Sweep) -> None:
    kept_bytes = sum(len(each) for outcome in sweep.outcomes for each in outcome.perturbations)
    if kept_bytes < MAX_BYTES / 10:
        write(key, _SWEEP.dump_json((sweep,)))
