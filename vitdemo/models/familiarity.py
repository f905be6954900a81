"""Whether an image is like those that a model was trained on.

A softmax cannot say so: it names some class for any image, and is often sure of it. The features
that the head reads can. Scaled to length 1, those of each class are taken to be a Gaussian, and all
classes share one covariance. An image is unfamiliar if its Mahalanobis distance to every class is
over a threshold (Lee et al. 2018; Müller and Hein 2025).
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.preprocess import Pixels
from vitdemo.notices import About, Notice

Features = Float[Tensor, "images width"]


@dataclass(frozen=True, eq=False)
class SetSummary:
    """The features of one training set. The covariance is `factors.T @ factors + diag(std²)`."""

    means: Float[Tensor, "classes width"]
    factors: Float[Tensor, "rank width"]
    std: Float[Tensor, " width"]
    length: Float[Tensor, ""]  # of a feature vector on average, before it was scaled to 1
    threshold: Float[Tensor, ""]

    def distances(self, features: Features) -> Float[Tensor, " images"]:
        """From each image to the nearest class."""
        unit = F.normalize(features.detach().cpu().double())
        return torch.cdist(self._whitened(unit), self._whitened(self.means.double())).amin(1)

    def _whitened(self, points: Features) -> Features:
        """In coordinates where the covariance is the identity."""
        directions, shrinkage = self._main_directions
        scaled = points / self.std
        return scaled - (scaled @ directions.T * shrinkage) @ directions

    @cached_property
    def _main_directions(self) -> tuple[Tensor, Tensor]:
        scaled = self.factors.double() / self.std
        _, spread, directions = torch.linalg.svd(scaled, full_matrices=False)
        return directions, 1 - (1 + spread**2).rsqrt()

    def draw(self, per_class: int, generator: torch.Generator) -> Features:
        """Features like those of the set's images, at their usual length."""
        centres = self.means.repeat(per_class, 1)
        shared = torch.randn(len(centres), len(self.factors), generator=generator) @ self.factors
        own = torch.randn(centres.shape, generator=generator) * self.std
        return self.length * (centres + shared + own)


@dataclass(frozen=True, eq=False)
class FeatureSummary:
    """A model may have learned from several sets. An image is familiar if it is like any."""

    sets: tuple[SetSummary, ...]

    @property
    def width(self) -> int:
        return len(self.sets[0].std)

    def unfamiliar(self, features: Features) -> Bool[Tensor, " images"]:
        far = [each.distances(features) > each.threshold for each in self.sets]
        return torch.stack(far).all(0)

    def as_tensors(self) -> dict[str, Tensor]:
        return {
            f"{number}.{field.name}": getattr(each, field.name).contiguous()
            for number, each in enumerate(self.sets)
            for field in fields(SetSummary)
        }

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        """Raises KeyError or ValueError if they are not a summary."""
        names = [field.name for field in fields(SetSummary)]
        sets = tuple(
            SetSummary(**{name: tensors[f"{number}.{name}"].float() for name in names})
            for number in range(max(1, len(tensors) // len(names)))
        )
        width = sets[0].std.numel()
        for each in sets:
            shapes = (each.means.shape[1:], each.factors.shape[1:], each.std.shape)
            is_scalar = each.length.ndim == each.threshold.ndim == 0
            if set(shapes) != {(width,)} or not is_scalar or not len(each.means):
                raise ValueError("Its shapes do not fit each other.")
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("It holds NaN or infinity.")
        return cls(sets)


def logits_and_features(model: Any, pixels: Pixels) -> tuple[Logits, Features]:
    """For a model that vitdemo can train. The features are what its last layer reads."""
    network = model.network
    tokens = network.forward_features(model.normalise(pixels))
    logits = model.as_logits(network.forward_head(tokens))
    return logits, network.forward_head(tokens, pre_logits=True)


def logits_and_unfamiliar(model: ImageModel, pixels: Pixels) -> tuple[Logits, list[bool | None]]:
    """One forward pass of any model. A model without a summary cannot tell, and gives None."""
    if model.feature_summary is None:
        return model(pixels), [None] * len(pixels)
    logits, features = logits_and_features(model, pixels)
    return logits, model.feature_summary.unfamiliar(features).tolist()


def unfamiliar_notice(model: ImageModel, unfamiliar: int = 1, total: int = 1) -> Notice:
    if total == 1:
        sentence = f"This image is unlike those that {model.name} was trained on, so its class"
        return Notice(About.SHIFT, f"{sentence} is only a guess.")
    verb = "is" if unfamiliar == 1 else "are"
    return Notice(
        About.SHIFT,
        f"{unfamiliar:,} of these {total:,} images {verb} unlike those that {model.name} was "
        "trained on. For such an image, the class is only a guess.",
    )
