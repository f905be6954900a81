"""Finished sweeps, kept on disk by weights, pixels and settings."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from vitdemo.jobs.attack import Plan, Sweep, attack_set
from vitdemo.jobs.shelf import image_model
from vitdemo.storage import atomic, cache_folder

FORMAT_VERSION = 1  # raise it when the attack changes, so that its old results are not served
_JSON = TypeAdapter(Sweep)


def cached_attack(plan: Plan) -> Iterator[Sweep]:
    """`attack_set`, unless it has been run to the end before."""
    items = [(item.number, item.digest, item.target) for item in plan.items]
    identity = (image_model(plan.ref).fingerprint(), items, plan.native, plan.settings)
    key = hashlib.sha256(repr(identity).encode()).hexdigest()
    path = cache_folder() / f"sweeps-v{FORMAT_VERSION}" / f"{key}.json"
    try:
        stored = _JSON.validate_json(path.read_bytes())
    except (OSError, ValidationError):
        for sweep in attack_set(plan):
            yield sweep
        # A cache that cannot be written must not cost the user the result.
        with suppress(OSError), atomic(path) as draft:
            draft.write_bytes(_JSON.dump_json(sweep))
    else:
        yield replace(stored, cached=True)
