"""An audit's first paragraph: what most needs attention, in that order."""

from collections.abc import Iterator
from itertools import islice

from vitdemo.evaluation.corruptions import BORDER_ALONE, CLEAN
from vitdemo.evaluation.findings import Findings
from vitdemo.evaluation.metrics import interval

SAID = 3
SURE, TOO_SURE = 0.9, 0.05


def summary(findings: Findings) -> str:
    concerns = " ".join(islice(_concerns(findings), SAID))
    return concerns or "No class, slice or shortcut stands out among these images."


def _concerns(f: Findings) -> Iterator[str]:
    if seen := sum(row.seen for row in f.rows):
        yield f"{seen:,} of these images were trained on, which flatters every figure here."
    duplicates = f.shortcuts.duplicates if f.shortcuts else []
    if leaked := sum(copy.other_split == "train" for copy in duplicates):
        yield f"{leaked:,} images have a copy in the train split, which flatters the scores."
    for weak in (f.slices or [])[:1]:
        against = f"against {weak.rest.accuracy:.0%} on the rest"
        yield f"On {weak.name}, accuracy is {weak.accuracy:.0%}, {against}."
    worst = min((each for each in f.scores.per_class if each.count), key=lambda each: each.recall)
    if interval(right := round(worst.recall * worst.count), worst.count)[1] < f.scores.accuracy:
        yield f"The weakest class is “{worst.label}”: {right} of its {worst.count} are right."
    if sure := sum(row.predicted != row.target and row.confidence >= SURE for row in f.rows):
        yield f"It is at least {SURE:.0%} sure of {sure:,} mistakes, so check those labels first."
    if f.calibration.confidence > f.scores.high + TOO_SURE:
        yield f"It is too sure of itself: {f.calibration.confidence:.0%} on average."
    if f.shortcuts and f.shortcuts.border and f.shortcuts.border.low > f.shortcuts.commonest_class:
        yield f"The borders alone give {f.shortcuts.border.accuracy:.0%} of the labels away."
    damaged = {name: share for name, share in (f.corruptions or {}).items() if name != BORDER_ALONE}
    for name in sorted(damaged, key=lambda name: damaged[name].accuracy)[:1]:
        if damaged[name].high < damaged[CLEAN].low:
            yield f"“{name}” takes its accuracy down to {damaged[name].accuracy:.0%}."
