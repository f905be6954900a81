"""A classifier: a network with one output for each of a fixed list of classes."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.errors import InputError, some_of
from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.labels import imagenet, numbered_labels
from vitdemo.models.preprocess import Pixels, Preprocess
from vitdemo.notices import About, Notice

MULTI_LABEL = Notice(
    About.OUTPUTS,
    "It is a multi-label model, with a sigmoid for each label. An image counts as right when its "
    "own label, and no other, scores over 50%.",
)


class Classifier(ImageModel):
    """`labels` has a name for each of the network's outputs. With none it is a backbone."""

    mirrored = False  # one logit z gives (-z, z) in place of (0, z)

    def __init__(
        self, name: str, network: Any, preprocess: Preprocess, labels: Sequence[str]
    ) -> None:
        super().__init__(name, preprocess, labels)
        self.network = network
        self.binary = len(labels) == 1  # one logit z, for a sigmoid
        if self.binary:
            unnamed = labels[0] in ("class 0", "LABEL_0")
            self.labels = numbered_labels(2) if unnamed else (f"not {labels[0]}", labels[0])
        if len(labels) == 1000 and labels[0].startswith("tench"):
            self.label_ids = tuple(imagenet().label_names())
            self.labels = tuple(synonyms.split(",")[0] for synonyms in labels)

    def with_labels(self, labels: Sequence[str]) -> Self:
        """The same model, with these names for its outputs."""
        if self.binary and len(labels) == 1:
            labels = (f"not {labels[0]}", labels[0])
        if len(labels) != len(self.labels):
            given = f"{len(labels)} labels were given ({some_of(labels, 3)})"
            raise InputError(f"{self.name} has {len(self.labels)} outputs, but {given}.")
        model = copy(self)
        model.labels, model.label_ids = tuple(map(str, labels)), ()
        model.notices = self.notices_except(About.LABELS)
        return model

    def make_multi_label(self) -> None:
        if len(self.labels) > 1 and not (self.binary or self.multi_label):
            self.multi_label = self.independent_scores = True
            self.notices += (MULTI_LABEL,)

    def for_maps(self) -> Self:
        """The first of (0, z) never moves. The evidence for that class is in -z."""
        if not self.binary:
            return self
        model = copy(self)
        model.mirrored = True
        return model

    def forward(self, pixels: Pixels) -> Logits:
        return self.as_logits(self.network(self.normalise(pixels)))

    def as_logits(self, output: Tensor) -> Logits:
        """The softmax of (0, z) is z's sigmoid, so every tool can treat one logit as two."""
        if not self.binary:
            return output
        return torch.cat([-output, output], 1) if self.mirrored else F.pad(output, (1, 0))
