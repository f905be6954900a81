"""Whether a set is unlike what a model was trained on."""

from collections.abc import Sequence

from vitdemo.evaluation.findings import Row
from vitdemo.evaluation.metrics import interval
from vitdemo.notices import About, Notice

MANY = 0.15  # well above the share that is flagged among images like the training ones


def unfamiliar_count(rows: Sequence[Row]) -> int | None:
    """None if the model cannot tell."""
    return None if rows[0].unfamiliar is None else sum(bool(row.unfamiliar) for row in rows)


def shift_notices(rows: Sequence[Row]) -> list[Notice]:
    count = unfamiliar_count(rows)
    if not count or interval(count, len(rows))[0] < MANY:
        return []
    sentence = (
        f"{count:,} of these {len(rows):,} images ({count / len(rows):.0%}) are unlike those that "
        "the model was trained on."
    )
    return [Notice(About.SHIFT, sentence)]
