"""The summary of its features that a classifier gets when its training ends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from jaxtyping import Int
from torch import Tensor

from vitdemo.models.familiarity import Features, FeatureSummary, SetSummary

FLAGGED = 0.05  # the share of images like the training ones that is called unfamiliar
ENOUGH_HELD_OUT = 19  # the fewest among which that share can be told
FOLDS = 20
RANK = 64  # directions of the covariance that are kept
IMAGES_PER_DIRECTION = 4  # fewer would give directions that describe single images
SHRINKAGE = 0.1  # of the mean variance, added to each feature's
LEAST_VARIANCE = 1e-7  # so that rounding errors never count, even if all images are the same


@dataclass(frozen=True)
class SetFeatures:
    train: Features
    targets: Int[Tensor, " images"]
    held_out: Features  # may have no rows


def summary_after_training(
    sets: Sequence[SetFeatures], classes: int, inherited: FeatureSummary | None, *, frozen: bool
) -> FeatureSummary | None:
    """A base's summary still holds if the trunk was `frozen`.

    Without it, a model that knows more classes than the sets have gets none, since it would call
    every image of those classes unfamiliar.
    """
    earlier = inherited.sets if inherited and frozen else ()
    present = torch.cat([each.targets for each in sets]).unique()
    if not earlier and len(present) < classes:
        return None
    described = (summarise(each) for each in sets)
    parts = (*earlier, *(each for each in described if each))
    return FeatureSummary(parts) if parts else None


def summarise(features: SetFeatures) -> SetSummary | None:
    """The threshold is set on images that the summary was not made from.

    Where too few were held out, the training images help, each measured from a summary of others.
    """
    if len(features.train) < 2:
        return None
    summary = _gaussians(features.train, features.targets)
    held_out = summary.distances(features.held_out)
    threshold = _threshold(held_out) if len(held_out) else 0.0
    if len(held_out) < ENOUGH_HELD_OUT:
        threshold = max(threshold, _threshold(torch.cat([held_out, _cross_validated(features)])))
    return replace(summary, threshold=torch.tensor(max(threshold, 1.0)))


def _gaussians(features: Features, targets: Tensor) -> SetSummary:
    unit = F.normalize(features.float())
    classes, class_of = targets.unique(return_inverse=True)
    means = torch.zeros(len(classes), unit.shape[1]).index_add(0, class_of, unit)
    means /= class_of.bincount()[:, None]
    residuals = (unit - means[class_of]) / len(unit) ** 0.5

    rank = min(RANK, (len(unit) - len(classes)) // IMAGES_PER_DIRECTION, unit.shape[1] // 2)
    _, spread, directions = torch.linalg.svd(residuals, full_matrices=False)
    factors = spread[:rank, None] * directions[:rank]
    variance = (residuals.square().sum(0) - factors.square().sum(0)).clamp(min=0)
    variance += SHRINKAGE * variance.mean() + LEAST_VARIANCE
    length = features.float().norm(dim=1).mean()
    return SetSummary(means, factors, variance.sqrt(), length, threshold=torch.tensor(torch.inf))


def _cross_validated(features: SetFeatures) -> Tensor:
    by_class = features.targets.argsort(stable=True)
    fold_of = torch.empty_like(by_class)
    fold_of[by_class] = torch.arange(len(by_class)) % FOLDS
    distances = []
    for fold in fold_of.unique():
        others = fold_of != fold
        summary = _gaussians(features.train[others], features.targets[others])
        distances.append(summary.distances(features.train[~others]))
    return torch.cat(distances)


def _threshold(distances: Tensor) -> float:
    """A new image exceeds the k-th largest of n distances with a chance of k / (n + 1)."""
    k = max(1, int(FLAGGED * (len(distances) + 1)))
    return distances.topk(k).values[-1].item()
