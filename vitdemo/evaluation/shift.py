"""Whether a set is unlike what a model was trained on."""

from collections import Counter
from collections.abc import Sequence

from vitdemo.evaluation.findings import Collapse, OwnScore, Row, Shift
from vitdemo.evaluation.metrics import Share, interval
from vitdemo.models.base import ImageModel
from vitdemo.models.profile import profile
from vitdemo.notices import About, Notice

MANY = 0.15  # well above the share that is flagged among images like the training ones
FALL = 0.05  # of accuracy, beyond the set's own interval
COLLAPSED = 0.4  # the least share of all answers that one class must get
EXCESS = 0.2  # and by how much that must exceed its share of the labels


def unfamiliar_count(rows: Sequence[Row]) -> int | None:
    """None if the model cannot tell."""
    return None if rows[0].unfamiliar is None else sum(bool(row.unfamiliar) for row in rows)


def has_many_unfamiliar(rows: Sequence[Row]) -> bool:
    return interval(unfamiliar_count(rows) or 0, len(rows))[0] >= MANY


def shift_notices(rows: Sequence[Row]) -> list[Notice]:
    if not has_many_unfamiliar(rows):
        return []
    count = unfamiliar_count(rows) or 0
    sentence = (
        f"{count:,} of these {len(rows):,} images ({count / len(rows):.0%}) are unlike those that "
        "the model was trained on."
    )
    return [Notice(About.SHIFT, sentence)]


def cannot_tell_notices(model: ImageModel) -> list[Notice]:
    """Only for a checkpoint of ours, of which users may expect that it can."""
    if model.feature_summary or not profile(model).history:
        return []
    sentence = (
        f"{model.name} keeps no summary of its training images, so it cannot tell whether an image "
        "is unlike them."
    )
    return [Notice(About.METHOD, sentence)]


def find_shift(model: ImageModel, rows: Sequence[Row]) -> Shift:
    own = _own_score(model)
    _, at_best = interval(sum(row.right for row in rows), len(rows))
    return Shift(
        familiar=_accuracy([row for row in rows if row.unfamiliar is False]),
        unfamiliar=_accuracy([row for row in rows if row.unfamiliar]),
        many_unfamiliar=has_many_unfamiliar(rows),
        own_score=own,
        has_fallen=own is not None and at_best < own.accuracy - FALL,
        collapse=_collapse(rows, model.answers),
    )


def _accuracy(rows: Sequence[Row]) -> Share | None:
    return Share.of([row.right for row in rows]) if rows else None


def _own_score(model: ImageModel) -> OwnScore | None:
    known = profile(model)
    if known.scores:
        return OwnScore("test", known.scores["accuracy"])
    return OwnScore("validation", known.history[-1]["val_accuracy"]) if known.history else None


def _collapse(rows: Sequence[Row], answers: Sequence[str]) -> Collapse | None:
    [(favourite, predicted)] = Counter(row.predicted for row in rows).most_common(1)
    labelled = sum(row.target == favourite for row in rows)
    at_least, _ = interval(predicted, len(rows))
    if predicted < COLLAPSED * len(rows) or at_least < labelled / len(rows) + EXCESS:
        return None
    return Collapse(answers[favourite], predicted, labelled)
