"""Everyday damage to a photo, done at the model's own scale."""

from collections.abc import Callable
from io import BytesIO

import numpy as np
import torch
from PIL import Image, ImageFilter

from vitdemo.data.images import to_image, to_pixels
from vitdemo.data.labelled import LabelledSet
from vitdemo.data.reader import Reader
from vitdemo.evaluation.findings import Part
from vitdemo.evaluation.metrics import Share
from vitdemo.models.base import ImageModel
from vitdemo.models.classes import outputs_of
from vitdemo.models.hardware import answers_to

BORDER = 1 / 8  # of each side


def _blurred(image: Image.Image, percent: float, seed: int) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(percent / 100 * min(image.size)))


def _noisy(image: Image.Image, levels: float, seed: int) -> Image.Image:
    noise = np.random.default_rng(seed).normal(0, levels, (image.height, image.width, 3))
    return Image.fromarray((np.asarray(image) + noise).round().clip(0, 255).astype(np.uint8))


def _compressed(image: Image.Image, quality: float, seed: int) -> Image.Image:
    file = BytesIO()
    image.save(file, "JPEG", quality=int(quality))
    return Image.open(file).convert("RGB")


def _border(image: Image.Image, share: float, seed: int) -> Image.Image:
    left, top = (round(share * side) for side in image.size)
    framed = image.copy()
    framed.paste((128, 128, 128), (left, top, image.width - left, image.height - top))
    return framed


Damage = Callable[[Image.Image, float, int], Image.Image]
CLEAN, BORDER_ALONE = "Undamaged", "The border alone"
CORRUPTIONS: dict[str, tuple[Damage, float]] = {
    CLEAN: (lambda image, *_: image, 0),
    **{f"Blur, {percent}% of the side": (_blurred, percent) for percent in (0.5, 2)},
    **{f"Noise, {levels}/255": (_noisy, levels) for levels in (10, 40)},
    **{f"JPEG, quality {quality}": (_compressed, quality) for quality in (30, 10)},
    BORDER_ALONE: (_border, BORDER),
}


def damaged(image: Image.Image, seed: int) -> list[Image.Image]:
    return [damage(image, strength, seed) for damage, strength in CORRUPTIONS.values()]


def score_corruptions(model: ImageModel, sample: LabelledSet, seed: int) -> Part[dict[str, Share]]:
    outputs = outputs_of(model, sample)
    right = []  # for each image, under each corruption
    for number, (example, image) in enumerate(Reader(sample)):
        versions = damaged(to_image(model.preprocess.view(image)), seed + number)
        predicted = answers_to(model, torch.stack([to_pixels(each) for each in versions]))
        right.append((predicted == outputs[example.label]).tolist())
        yield len(right) / len(sample)
    shares = map(Share.of, zip(*right, strict=True))
    return dict(zip(CORRUPTIONS, shares, strict=True))
