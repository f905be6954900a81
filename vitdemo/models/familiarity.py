"""Whether an image is like those that a model was trained on.

A softmax cannot say so: it names some class for any image, and is often sure of it. The features
that the head reads can.
"""

from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.preprocess import Pixels
from vitdemo.notices import About, Notice

Features = Float[Tensor, "images width"]


@dataclass(frozen=True, eq=False)
class FeatureSummary:
    means: Float[Tensor, "classes width"]
    threshold: float

    def unfamiliar(self, features: Features) -> Bool[Tensor, " images"]:
        cosines = F.normalize(features.detach().cpu().float()) @ F.normalize(self.means).T
        return cosines.amax(1) < self.threshold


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
