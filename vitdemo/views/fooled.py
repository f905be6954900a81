"""One photo and its attacked file, side by side."""

from dataclasses import dataclass
from typing import Self

import torch
from PIL import Image

from vitdemo.attacks.fooling.subject import Attempt, Subject
from vitdemo.data.images import to_image
from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.predictions import Prediction, top_predictions

SHOWN_CLASSES = 4


@dataclass(frozen=True)
class Fooled:
    clean: Image.Image
    attacked: Image.Image
    original: str
    answer: str
    succeeded: bool
    summary: str
    before: tuple[Prediction, ...]
    after: tuple[Prediction, ...]

    @classmethod
    @torch.no_grad()
    def of(cls, subject: Subject, attempt: Attempt, summary: str) -> Self:
        model = subject.model
        return cls(
            clean=to_image(subject.clean[0]),
            attacked=to_image(attempt.pixels[0]),
            original=model.answers[subject.original],
            answer=model.answers[attempt.answer],
            succeeded=attempt.succeeded,
            summary=summary,
            before=leading_classes(model, subject.logits(subject.clean).mean(0, keepdim=True)),
            after=leading_classes(model, attempt.logits),
        )


def leading_classes(model: ImageModel, logits: Logits) -> tuple[Prediction, ...]:
    """An attack moves the labels against each other, so even SigLIP's are shown as shares."""
    return top_predictions(model, logits, SHOWN_CLASSES, as_shares=not model.multi_label)
