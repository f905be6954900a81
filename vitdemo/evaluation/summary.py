"""An audit's first paragraph: what most needs attention, in that order."""

from collections.abc import Iterator
from itertools import islice

from vitdemo.evaluation.corruptions import BORDER_ALONE, CLEAN
from vitdemo.evaluation.findings import Findings
from vitdemo.evaluation.metrics import interval

MOST_CONCERNS = 3
SURE = 0.9
OVERCONFIDENT = 0.05  # by how much the mean confidence must exceed the accuracy's interval


def summary(findings: Findings) -> str:
    """Where a shift affects most images, the lesser concerns are only its symptoms."""
    sentences = list(_shift(findings))
    room = 0 if findings.shift.affects_most else max(1, MOST_CONCERNS - len(sentences))
    leaks = list(_leaks(findings))
    sentences += leaks
    sentences += islice(_weaknesses(findings), max(0, room - len(leaks)))
    return " ".join(sentences) or "No class, slice or shortcut stands out among these images."


def _shift(findings: Findings) -> Iterator[str]:
    shift, total = findings.shift, findings.scores.count
    if shift.many_unfamiliar and shift.unfamiliar:
        count = shift.unfamiliar.count
        yield (
            f"{count / total:.0%} of these images ({count:,} of {total:,}) are unfamiliar: unlike "
            "those that the model was trained on."
        )
    if shift.has_fallen and shift.own_score:
        yield (
            f"Accuracy falls from {shift.own_score.accuracy:.0%} on the model's own "
            f"{shift.own_score.split} images to {findings.scores.accuracy:.0%} here."
        )
    if collapse := shift.collapse:
        yield (
            f"Its answers collapse onto one class: it calls {collapse.predicted:,} of the "
            f"{total:,} images “{collapse.label}”, where {collapse.labelled:,} have that label."
        )
    if shift.many_unfamiliar and shift.has_fallen:
        yield "Fine-tune it on images like these before you rely on it for them."


def _leaks(findings: Findings) -> Iterator[str]:
    if seen := sum(row.seen for row in findings.rows):
        yield f"{seen:,} of these images were trained on, which flatters every figure here."
    duplicates = findings.shortcuts.duplicates if findings.shortcuts else []
    if leaked := sum(copy.other_split == "train" for copy in duplicates):
        yield f"{leaked:,} images have a copy in the train split, which flatters the scores."


def _weaknesses(findings: Findings) -> Iterator[str]:
    scores = findings.scores
    if findings.slices:
        weak = findings.slices[0]
        against = f"against {weak.rest.accuracy:.0%} on the rest"
        yield f"On {weak.name}, accuracy is {weak.accuracy:.0%}, {against}."

    worst = min((each for each in scores.per_class if each.count), key=lambda each: each.recall)
    right = round(worst.recall * worst.count)
    if interval(right, worst.count)[1] < scores.accuracy:
        yield f"The weakest class is “{worst.label}”: {right} of its {worst.count} are right."

    suspects = {suspect.file for suspect in findings.suspects}
    if sure := sum(row.file in suspects and row.confidence >= SURE for row in findings.rows):
        yield f"It is at least {SURE:.0%} sure of {sure:,} mistakes, so check those labels first."

    if findings.calibration.confidence > scores.high + OVERCONFIDENT:
        yield f"It is too sure of itself: {findings.calibration.confidence:.0%} on average."

    shortcuts = findings.shortcuts
    if shortcuts and shortcuts.border and shortcuts.border.low > shortcuts.commonest_class:
        yield f"The borders alone give {shortcuts.border.accuracy:.0%} of the labels away."

    if corruptions := findings.corruptions:
        kinds = (name for name in corruptions if name != BORDER_ALONE)
        name = min(kinds, key=lambda name: corruptions[name].accuracy)
        if corruptions[name].high < corruptions[CLEAN].low:
            yield f"“{name}” takes its accuracy down to {corruptions[name].accuracy:.0%}."
