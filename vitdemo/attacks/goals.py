"""What the attacker wants of a classifier: a loss to raise, and a test of success.

A *margin* is how far the attack is from its goal, in logits. It succeeds below zero.
"""

from dataclasses import dataclass
from typing import Protocol

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from vitdemo.attacks.pgd import PerImage
from vitdemo.models.base import Logits

Classes = Int[Tensor, " batch"]
Flags = Bool[Tensor, " batch"]


class Goal(Protocol):
    def loss(self, logits: Logits) -> PerImage: ...

    def margin(self, logits: Logits) -> PerImage: ...

    def reached(self, logits: Logits) -> Flags: ...


@dataclass(frozen=True)
class Misclassify:
    """Any class but the true one.

    At a `sharpness` of 1, the loss's gradient points the way cross-entropy's does, but does not
    vanish when the model is sure. A higher one attends more and more to the best other class.
    """

    classes: Classes
    sharpness: float | Float[Tensor, "batch 1"] = 1.0

    def loss(self, logits: Logits) -> PerImage:
        others = _without(self.sharpness * logits, self.classes)
        soft_maximum = others.logsumexp(1, keepdim=True) / self.sharpness
        return soft_maximum[:, 0] - _logit_of(logits, self.classes)

    def margin(self, logits: Logits) -> PerImage:
        return _logit_of(logits, self.classes) - _without(logits, self.classes).amax(1)

    def reached(self, logits: Logits) -> Flags:
        return logits.argmax(1) != self.classes


@dataclass(frozen=True)
class MisclassifyTowards:
    """Any class but the true one, sought by raising one other class above it."""

    classes: Classes
    targets: Classes

    def loss(self, logits: Logits) -> PerImage:
        return _logit_of(logits, self.targets) - _logit_of(logits, self.classes)

    def margin(self, logits: Logits) -> PerImage:
        return Misclassify(self.classes).margin(logits)

    def reached(self, logits: Logits) -> Flags:
        return Misclassify(self.classes).reached(logits)


@dataclass(frozen=True)
class Reach:
    """One chosen class. It is the opposite of misclassifying an image of that class."""

    targets: Classes

    def loss(self, logits: Logits) -> PerImage:
        return -Misclassify(self.targets).loss(logits)

    def margin(self, logits: Logits) -> PerImage:
        return -Misclassify(self.targets).margin(logits)

    def reached(self, logits: Logits) -> Flags:
        return logits.argmax(1) == self.targets


def _logit_of(logits: Logits, classes: Classes) -> PerImage:
    return logits.gather(1, classes[:, None])[:, 0]


def _without(logits: Logits, classes: Classes) -> Logits:
    return logits.scatter(1, classes[:, None], -torch.inf)
