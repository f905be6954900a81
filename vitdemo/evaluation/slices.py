"""Slices of a set on which a model does significantly worse than on the rest."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vitdemo.evaluation.findings import Row, Slice
from vitdemo.evaluation.metrics import Share

ALPHA = 0.01  # the chance of any false slice, over all that are tried
TAILS = (0.1, 0.2, 1 / 3)
FEWEST, MOST_VALUES, CLUSTERS, SHOWN, EXAMPLES = 5, 50, 10, 8, 6
SIDE = 64
MEASURES = {
    "brightness": ("darkest", "brightest"),
    "sharpness": ("most blurred", "sharpest"),
    "size": ("smallest", "largest"),
}
Members = NDArray[np.bool_]


@dataclass(frozen=True)
class _Candidate:
    by: str
    name: str
    members: Members
    is_cluster: bool = False


def measures_of(image: Image.Image) -> tuple[float, float, float]:
    """Sharpness is fine detail as a share of all contrast, so that it does not follow the light."""
    grey = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BOX).convert("L"), np.float32)
    detail = np.diff(grey, axis=0).std() + np.diff(grey, axis=1).std()
    return (
        float(grey.mean()),
        float(detail / (grey.std() + 1)),
        math.sqrt(image.width * image.height),
    )


def weak_slices(
    rows: Sequence[Row],
    measures: Sequence[Sequence[float]],
    columns: Mapping[str, Sequence[str]],
    features: NDArray[np.float32],
) -> list[Slice]:
    """By Fisher's exact test, with Bonferroni's correction. Those that have a name come first."""
    from scipy.stats import hypergeom

    tried = [*_measured(np.array(measures)), *_by_column(columns), *_clusters(features)]
    tried = [each for each in tried if FEWEST <= each.members.sum() <= len(rows) - FEWEST]
    right = np.array([row.predicted == row.target for row in rows])

    def chance(each: _Candidate) -> float:
        return hypergeom.logcdf(
            right[each.members].sum(), len(rows), right.sum(), each.members.sum()
        )

    scored = sorted(((chance(each), each) for each in tried), key=lambda p: (p[1].is_cluster, p[0]))
    found: list[Slice] = []
    explained = np.zeros(len(rows), bool)
    for log_p, each in scored:
        p_value, wrong = math.exp(log_p) * len(tried), each.members & ~right
        if p_value < ALPHA and explained[wrong].mean() < 0.5:  # else it is an earlier one again
            explained |= each.members
            own, rest = (Share.of(right[part].tolist()) for part in (each.members, ~each.members))
            examples = tuple(rows[place].file for place in wrong.nonzero()[0][:EXAMPLES])
            found.append(
                Slice(
                    **vars(own),
                    by=each.by,
                    name=each.name,
                    rest=rest,
                    p_value=p_value,
                    examples=examples,
                )
            )
    return found[:SHOWN]


def _tails(by: str, values: NDArray[np.float64], ends: Sequence[str]) -> Iterator[_Candidate]:
    for share in TAILS:
        for sign, end in zip((1, -1), ends, strict=True):
            limit = np.quantile(sign * values, share, method="inverted_cdf")
            members = sign * values <= limit
            bound = f"{by} {'≤' if sign > 0 else '≥'} {sign * limit:.3g}"
            yield _Candidate(by, f"the {end} {members.mean():.0%} ({bound})", members)


def _measured(measures: NDArray[np.float64]) -> Iterator[_Candidate]:
    for (by, ends), values in zip(MEASURES.items(), measures.T, strict=True):
        yield from _tails(by, values, ends)


def _by_column(columns: Mapping[str, Sequence[str]]) -> Iterator[_Candidate]:
    for by, cells in columns.items():
        counts = Counter(cells)
        if len(counts) > 10 and all(re.fullmatch(r"-?\d+(\.\d*)?", cell) for cell in counts):
            yield from _tails(by, np.array(cells, float), ("lowest", "highest"))
            continue
        for value, _ in counts.most_common(MOST_VALUES):
            yield _Candidate(by, f"{by} = {value or '(empty)'}", np.array(cells) == value)


def _clusters(features: NDArray[np.float32]) -> Iterator[_Candidate]:
    from sklearn.cluster import MiniBatchKMeans

    if (count := min(CLUSTERS, len(features) // (4 * FEWEST))) > 1:
        with warnings.catch_warnings(action="ignore"):  # that some images are the same
            clusters = MiniBatchKMeans(count, random_state=0).fit_predict(features)
        for number in range(count):
            name = f"cluster {number + 1} of {count}, of images that look alike to the model"
            yield _Candidate("features", name, clusters == number, is_cluster=True)
