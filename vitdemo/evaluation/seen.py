"""Which images a model was trained on. They are known by their pixels, whatever their names."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from functools import lru_cache

from vitdemo.data.images import Picture, digest_of, to_image
from vitdemo.evaluation.findings import Row
from vitdemo.evaluation.metrics import Share
from vitdemo.notices import About, Notice

MARK_BYTES = 8  # a million images against a million others match by chance once in 18 million


def mark_of(digest: str) -> bytes:
    return bytes.fromhex(digest)[:MARK_BYTES]


def record_of(digests: Iterable[str], earlier: str | None = None) -> str:
    """What a checkpoint stores as `trained_on`. `earlier` is the record of its base."""
    return b64encode(b"".join(sorted({*map(mark_of, digests), *_marks(earlier or "")}))).decode()


def was_seen(image: Picture, record: str | None) -> bool:
    return bool(record) and mark_of(digest_of(to_image(image))) in _marks(record)


def unseen_share(rows: Sequence[Row]) -> Share | None:
    """The accuracy without the training images, if some of the rows are such and some are not."""
    right = [row.predicted == row.target for row in rows if not row.seen]
    return Share.of(right) if 0 < len(right) < len(rows) else None


def seen_text(seen: int | None, unseen: Share | None) -> str:
    if seen is None:
        return "Whether it saw any of them in training is unknown."
    return f"Seen in training: {seen:,}." + (f" Without them: {unseen}." if unseen else "")


def seen_warnings(rows: Sequence[Row]) -> list[Notice]:
    if not (seen := sum(row.seen for row in rows)):
        return []
    found, rest = (
        f"The model was trained on {seen:,} of these {len(rows):,} images",
        unseen_share(rows),
    )
    if rest:
        return [Notice(About.SEEN, f"{found}. On the others, accuracy is {rest}.")]
    return [Notice(About.SEEN, f"{found}, so this accuracy flatters it.")]


@lru_cache(maxsize=4)
def _marks(record: str) -> frozenset[bytes]:
    joined = b64decode(record)
    return frozenset(joined[at : at + MARK_BYTES] for at in range(0, len(joined), MARK_BYTES))
