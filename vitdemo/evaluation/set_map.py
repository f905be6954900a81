"""A set's images laid out in a plane, so that those with like features lie near each other."""

import warnings

import numpy as np
from numpy.typing import NDArray

from vitdemo.evaluation.findings import Point

MAX_POINTS, FEWEST_POINTS = 500, 10
FEWEST_FOR_TSNE = 50


def laid_out(features: NDArray[np.float32], seed: int) -> list[Point]:
    """t-SNE of a seeded sample, or the principal components of a few. Places run from 0 to 1."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    rows = np.sort(np.random.default_rng(seed).permutation(len(features))[:MAX_POINTS])
    chosen = features[rows]
    if len(rows) < FEWEST_POINTS or chosen.shape[1] < 2 or not np.ptp(chosen, axis=0).any():
        return []
    with warnings.catch_warnings(action="ignore"):
        places = PCA(min(30, *chosen.shape), random_state=seed).fit_transform(chosen)
        if len(rows) >= FEWEST_FOR_TSNE:
            places = TSNE(perplexity=15, max_iter=350, random_state=seed).fit_transform(places)
    places = places[:, :2] - places[:, :2].min(0)
    places /= places.max(0).clip(min=1e-9)
    return [Point(row, x, y) for row, (x, y) in zip(rows.tolist(), places.tolist(), strict=True)]
