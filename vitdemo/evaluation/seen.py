"""Which images a model was trained on. They are known by their pixels, whatever their names."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from functools import lru_cache

from vitdemo.data.images import Picture, digest_of, to_image

MARK_BYTES = 8  # a million images against a million others match by chance once in 18 million


def mark_of(digest: str) -> bytes:
    return bytes.fromhex(digest)[:MARK_BYTES]


def record_of(digests: Iterable[str], earlier: str | None = None) -> str:
    """What a checkpoint stores as `trained_on`. `earlier` is the record of its base."""
    return b64encode(b"".join(sorted({*map(mark_of, digests), *_marks(earlier or "")}))).decode()


def was_seen(image: Picture, record: str | None) -> bool:
    return bool(record) and mark_of(digest_of(to_image(image))) in _marks(record)


@lru_cache(maxsize=4)
def _marks(record: str) -> frozenset[bytes]:
    joined = b64decode(record)
    return frozenset(joined[at : at + MARK_BYTES] for at in range(0, len(joined), MARK_BYTES))
