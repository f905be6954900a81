"""Learning without forgetting: a head rehearses its old answers, on features that it makes up.

They are drawn from the summary that a model keeps of its training features, so no old image is
needed (pseudo-rehearsal: Robins 1995).
"""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.base import Logits
from vitdemo.models.familiarity import Features, FeatureSummary
from vitdemo.training.tuning import last_layers

PER_CLASS = 50
MOST = 5000  # from each set, which a model with many classes would otherwise exceed


@dataclass(frozen=True)
class Rehearsal:
    summary: FeatureSummary
    old_layers: list[Any]  # a copy of the base's last layer

    @classmethod
    def of(cls, base: TimmClassifier) -> Self | None:
        if base.feature_summary is None:
            return None
        return cls(base.feature_summary, deepcopy(last_layers(base.network)))

    @torch.no_grad()
    def draw(self, generator: torch.Generator) -> tuple[Features, Logits]:
        """Made-up features, and the logits that the base gives them."""
        drawn = [
            each.draw(max(1, min(PER_CLASS, MOST // len(each.means))), generator)
            for each in self.summary.sets
        ]
        features = torch.cat(drawn)
        return features, _logits(self.old_layers, features)

    def loss(self, logits: Logits, old_logits: Logits) -> Tensor:
        """Zero as long as the head answers as it did."""
        old = old_logits.log_softmax(1)
        return F.kl_div(logits.log_softmax(1), old, reduction="batchmean", log_target=True)


def last_layer_logits(network: Any, features: Features) -> Logits:
    return _logits(last_layers(network), features)


def _logits(layers: list[Any], features: Features) -> Logits:
    outputs = [F.linear(features, layer.weight.flatten(1), layer.bias) for layer in layers]
    return torch.stack(outputs).mean(0)
