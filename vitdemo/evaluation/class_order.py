"""Whether a model's outputs are the set's classes, but in another order."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vitdemo.data.labelled import LabelledSet
from vitdemo.errors import some_of
from vitdemo.evaluation.findings import Row
from vitdemo.evaluation.runs import has_its_trained_labels
from vitdemo.models.base import ImageModel
from vitdemo.models.classes import as_labels
from vitdemo.models.labels import NUMBERED
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.notices import About, Notice

FAR_HIGHER = 0.15
CHANCE = 0.01  # that an order which is no better gains so many images

Indices = NDArray[np.intp]


def order_warnings(model: ImageModel, data: LabelledSet, rows: Sequence[Row]) -> list[Notice]:
    """A model that vitdemo trained knows its classes. Only a set's numbers can then be at fault."""
    if isinstance(model, ZeroShot):
        return []
    names = [NUMBERED.sub(r"\1", label) for label in model.labels]
    if (order := _far_better_order(rows, names)) is None:
        return []
    right = sum(r.predicted < len(order) and order[r.predicted] == r.target for r in rows)
    found = f"With the classes in another order, accuracy would be {right / len(rows):.1%}."
    if not has_its_trained_labels(model):
        advice = f"Give {as_labels([names[index] for index in order])}."
    elif set(data.classes).isdisjoint(names) and (data.numbered or data.classes[0].isdecimal()):
        outputs = some_of((f"{index} {name}" for index, name in enumerate(names)), 12)
        advice = f"Check that the set numbers its classes as the model does: {outputs}."
    else:
        return []
    return [Notice(About.DOUBT, f"{found} {advice}")]


def _far_better_order(rows: Sequence[Row], names: Sequence[str]) -> Indices | None:
    """An order gives each output an index into `names`."""
    kept = [(row.target, row.predicted) for row in rows if row.predicted < len(names)]
    if len(kept) < 2:
        return None
    targets, predicted = np.array(sorted(kept, key=lambda pair: pair[0])).T
    as_numbers = [name.zfill(12) for name in names]
    sort_keys = (names, [name.casefold() for name in names], as_numbers)
    orders = [np.argsort(key, kind="stable") for key in sort_keys]
    tried = [(order, order[predicted] == targets) for order in orders]

    # Any order can be fitted to a few images, so each half is scored under that of the other.
    halves = (slice(0, None, 2), slice(1, None, 2))
    hits = np.zeros(len(targets), bool)
    for fitted, scored in (halves, halves[::-1]):
        order = _best(targets[fitted], predicted[fitted], len(names))
        hits[scored] = order[predicted[scored]] == targets[scored]
    tried.append((_best(targets, predicted, len(names)), hits))

    order, hits = max(tried, key=lambda each: each[1].sum())
    return order if is_far_better(hits, predicted == targets) else None


def _best(targets: Indices, predicted: Indices, count: int) -> Indices:
    from scipy.optimize import linear_sum_assignment

    classes, (rows, columns) = np.unique([predicted, targets], return_inverse=True)
    counts, order = 0.5 * np.eye(len(classes)), np.arange(count)  # a tie leaves a class in place
    np.add.at(counts, (rows, columns), 1)
    order[classes] = classes[linear_sum_assignment(counts, maximize=True)[1]]
    return order


def is_far_better(new: NDArray[np.bool_], old: NDArray[np.bool_]) -> bool:
    from scipy.stats import binom

    gained, lost = int((new & ~old).sum()), int((old & ~new).sum())
    is_far = gained - lost >= FAR_HIGHER * len(new) and new.mean() >= 0.5
    return bool(is_far and binom.cdf(lost, gained + lost, 0.5) < 2 * CHANCE)
