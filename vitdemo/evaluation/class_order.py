"""Whether a model's outputs are the set's classes, but in another order."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vitdemo.evaluation.findings import Row
from vitdemo.models.classes import as_labels
from vitdemo.models.labels import NUMBERED
from vitdemo.notices import About, Notice

FAR_HIGHER = 0.15
CHANCE = 0.01  # that an order which is no better gains so many images

Indices = NDArray[np.intp]


def order_warnings(rows: Sequence[Row], labels: Sequence[str]) -> list[Notice]:
    """An order is a place among `labels` for each output."""
    kept = [(row.target, row.predicted) for row in rows if row.predicted < len(labels)]
    if len(kept) < 2:
        return []
    targets, predicted = np.array(sorted(kept, key=lambda pair: pair[0])).T
    names = [NUMBERED.sub(r"\1", label) for label in labels]
    keys = (names, [name.casefold() for name in names], [name.zfill(12) for name in names])
    orders = [np.argsort(key, kind="stable") for key in keys]
    tried = [(order, order[predicted] == targets) for order in orders]
    # Any order can be fitted to a few images, so each half is scored under that of the other.
    halves, hits = (slice(0, None, 2), slice(1, None, 2)), np.zeros(len(targets), bool)
    for fitted, scored in (halves, halves[::-1]):
        order = _best(targets[fitted], predicted[fitted], len(labels))
        hits[scored] = order[predicted[scored]] == targets[scored]
    tried.append((_best(targets, predicted, len(labels)), hits))

    order, hits = max(tried, key=lambda each: each[1].sum())
    if not _far_better(hits, predicted == targets):
        return []
    accuracy = (order[predicted] == targets).sum() / len(rows)
    how = as_labels([names[place] for place in order])
    advice = f"With the classes in another order, accuracy would be {accuracy:.1%}. Give {how}."
    return [Notice(About.DOUBT, advice)]


def _best(targets: Indices, predicted: Indices, count: int) -> Indices:
    from scipy.optimize import linear_sum_assignment

    classes, (rows, columns) = np.unique([predicted, targets], return_inverse=True)
    counts, order = 0.5 * np.eye(len(classes)), np.arange(count)  # a tie leaves a class in place
    np.add.at(counts, (rows, columns), 1)
    order[classes] = classes[linear_sum_assignment(counts, maximize=True)[1]]
    return order


def _far_better(new: NDArray[np.bool_], old: NDArray[np.bool_]) -> bool:
    from scipy.stats import binom

    gained, lost = int((new & ~old).sum()), int((old & ~new).sum())
    is_far = gained - lost >= FAR_HIGHER * len(new) and new.mean() >= 0.5
    return bool(is_far and binom.cdf(lost, gained + lost, 0.5) < 2 * CHANCE)
