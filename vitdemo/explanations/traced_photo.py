"""A photo's trace, with all else that a view needs to draw it."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from PIL import Image

from vitdemo.data.images import digest_of
from vitdemo.explanations.trace import Head, Trace, trace
from vitdemo.models.base import ImageModel
from vitdemo.models.familiarity import logits_and_unfamiliar
from vitdemo.models.predictions import Prediction, top_predictions
from vitdemo.models.preprocess import Framing, Pixels


@dataclass(frozen=True)
class TracedPhoto:
    model: str
    subject: str
    framing: Framing
    pixels: Pixels
    trace: Trace
    top: tuple[Prediction, ...]  # empty for a backbone
    unfamiliar: bool


def subject_of(model: ImageModel, photo: Image.Image) -> str:
    """Names the model and the photo. A patch that was chosen on one means nothing on another."""
    return f"{model.name} {digest_of(photo)}"


@torch.no_grad()
def is_unfamiliar(model: ImageModel, pixels: Pixels) -> bool:
    """Whether the photo is unlike the model's training images. False where it cannot tell."""
    if model.feature_summary is None:
        return False
    _, (unfamiliar,) = logits_and_unfamiliar(model, pixels)
    return bool(unfamiliar)


def trace_photo(
    model: ImageModel, photo: Image.Image, *, heads_off: Iterable[Head] = ()
) -> TracedPhoto:
    pixels = model.view(photo)
    traced = trace(model, pixels, heads_off=heads_off)
    return TracedPhoto(
        model=model.name,
        subject=subject_of(model, photo),
        framing=model.preprocess.framing(photo),
        pixels=pixels,
        trace=traced,
        top=top_predictions(model, traced.logits),
        unfamiliar=is_unfamiliar(model, pixels),
    )
