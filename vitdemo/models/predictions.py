"""What a model sees of a photo, and what it makes of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from PIL import Image

from vitdemo.api.models import ModelRef, image_model
from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.zero_shot import ZeroShot


@dataclass(frozen=True)
class Seen:
    """The photo at the model's scale. Maps cover `box`, and the model never saw the rest."""

    frame: Image.Image
    box: tuple[int, int, int, int]


@dataclass(frozen=True)
class Guess:
    index: int
    label: str
    probability: float
    logit: float


def seen_by(model: ImageModel, image: Image.Image) -> Seen:
    frame = model.preprocess.resized(image)
    return Seen(frame, model.preprocess.crop_box(frame.height, frame.width))


def top_guesses(model: ImageModel, logits: Logits, count: int = 5) -> tuple[Guess, ...]:
    """For the first image of the batch. A backbone has none."""
    probabilities = model.probabilities(logits)[0].tolist()
    best = logits[0].topk(min(count, len(model.labels)))
    return tuple(
        Guess(index, model.labels[index], probabilities[index], logit)
        for index, logit in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    )


@torch.no_grad()
def classify(ref: ModelRef, images: Iterable[Image.Image]) -> Iterator[tuple[Guess, ...]]:
    """Each image's top five, or all the labels of a zero-shot model."""
    model = image_model(ref)
    model.require_labels()
    count = len(model.labels) if isinstance(model, ZeroShot) else 5
    for image in images:
        yield top_guesses(model, model(model.view(image)), count)
