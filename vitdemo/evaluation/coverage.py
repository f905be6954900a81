"""Accuracy against coverage: what a model gets right if it answers only where it is sure."""

from collections.abc import Sequence
from itertools import accumulate

from vitdemo.evaluation.findings import Coverage, CoveragePoint, Row
from vitdemo.evaluation.metrics import interval

POINTS = 10
FEWEST = 10  # images above a threshold. With fewer, any accuracy can be reached by luck


def coverage_of(rows: Sequence[Row], target_accuracy: float) -> Coverage:
    """Images of equal confidence are answered together, since no threshold can part them."""
    ranked = sorted(rows, key=lambda row: -row.confidence)
    total = len(ranked)
    right = [0, *accumulate(row.right for row in ranked)]  # among the first n
    counts = [n for n in range(1, total) if ranked[n - 1].confidence > ranked[n].confidence]
    counts.append(total)

    def point(count: int) -> CoveragePoint:
        low, high = interval(right[count], count)
        return CoveragePoint(
            count=count,
            accuracy=right[count] / count,
            low=low,
            high=high,
            coverage=count / total,
            threshold=ranked[count - 1].confidence,
        )

    steps = range(1, POINTS + 1)
    shown = {next(n for n in counts if n * POINTS >= step * total) for step in steps}
    enough = [n for n in counts if n >= min(FEWEST, total) and right[n] / n >= target_accuracy]
    reached = point(enough[-1]) if enough else None
    return Coverage([point(count) for count in sorted(shown)], target_accuracy, reached)
